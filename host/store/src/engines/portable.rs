//! The [batch](crate::batch) statements in SQL that MySQL and SQLite share.

use itertools::Itertools;

use crate::batch::tag::{
    COUNTS, DELETED, ERASURE, LIKE, PAIR, REACTION, REMOVAL, RESTRICTIONS, SETUP, TYPE,
};
use crate::batch::{Cross, Keys, Lock, NewReaction, Read, Write};
use crate::engine::{self, BY_USER_AND_TYPE, Dialect, placeholders};
use crate::model::Table;
use crate::row::{Sql, Value};
use crate::store::MAX_LIST;
use crate::tables::counters::Counter;
use crate::tables::jobs::ERASE;

pub(super) struct Portable {
    pub(super) dialect: &'static Dialect,
    /// A table of `column1` and `column2`, from rows that are written as `a, b`.
    pub(super) table: fn(rows: &[String]) -> String,
    /// What follows `thumb`, to keep a lookup of pairs from reading every like of a viral post.
    pub(super) by_pair: &'static str,
}

impl Portable {
    pub(super) fn read(&self, Read { keys, likers, reactors, limit, removers }: &Read) -> Sql {
        let (count, mut parts) = (self.count(), self.post_counts(keys, ""));
        parts.extend(self.named_counts(keys));
        parts.extend(lists(&keys.posts, |ids| {
            format!(
                "SELECT {DELETED},NULL,blogId,NULL,0,NULL,0,0 FROM thumbup_deleted \
                 WHERE blogId IN ({ids})"
            )
        }));
        parts.extend(self.pairs(keys));
        parts.extend(lists(&likers.iter().map(|it| it.0).collect_vec(), |users| {
            format!(
                "SELECT {LIKE},NULL,r.blogId,r.userId,0,(SELECT {count} FROM blog WHERE id = r.blogId),0,0 \
                 FROM (SELECT userId, blogId FROM thumb WHERE userId IN ({users}) \
                 ORDER BY userId LIMIT {limit}) r"
            )
        }));
        parts.extend(reactors.chunks(MAX_LIST).map(|users| {
            let text = format!(
                "SELECT {REACTION},t.name,r.target,r.userId,r.kind,CASE WHEN r.target > 0 \
                 THEN (SELECT {count} FROM blog WHERE id = r.target) ELSE t.counts END,0,0 \
                 FROM (SELECT userId, target, kind FROM thumbup_reaction{} WHERE userId IN ({}) \
                 ORDER BY userId LIMIT {limit}) r LEFT JOIN thumbup_target t ON t.id = r.target",
                (self.dialect.by_index)(BY_USER_AND_TYPE),
                placeholders(users.len())
            );
            Sql::new(text, users.iter().map(|it| it.0.into()).collect())
        }));
        parts.extend(lists(removers, |users| {
            format!(
                "SELECT {REMOVAL},NULL,userDigest,NULL,0,NULL,0,0 FROM thumbup_removal \
                 WHERE userDigest IN ({users}) GROUP BY userDigest"
            )
        }));
        let text = parts.iter().map(|part| &part.text).join(" UNION ALL ");
        Sql::new(text, parts.into_iter().flat_map(|part| part.params).collect())
    }

    pub(super) fn cross(&self, &Cross { table, targets, users }: &Cross) -> Sql {
        let (targets, list) = (targets.iter().join(","), placeholders(users.len()));
        match table {
            Table::Likes => Sql::plain(format!(
                "SELECT userId, blogId, 0, 1000 * {} FROM thumb{} \
                 WHERE blogId IN ({targets}) AND userId IN ({})",
                (self.dialect.unix_seconds)("createTime"),
                self.by_pair,
                users.iter().filter_map(|user| user.number()).join(",")
            )),
            _ => Sql::new(
                format!(
                    "SELECT userId, target, kind, createTime FROM thumbup_reaction{} \
                     WHERE target IN ({targets}) AND userId IN ({list})",
                    (self.dialect.by_index)("thumbup_pair")
                ),
                users.iter().map(|&user| user.into()).collect(),
            ),
        }
    }

    pub(super) fn lock(&self, Lock { keys, numbers, types, since_ms }: &Lock) -> Vec<Sql> {
        let Dialect { lock_setup, for_update, on_conflict, .. } = self.dialect;
        let setup = format!(
            "SELECT {SETUP},ack,deployment,redisName,switches FROM thumbup_setup WHERE id = 1"
        );
        let erasures = format!(
            "SELECT {ERASURE},id,startedMs FROM thumbup_job WHERE kind = {ERASE} AND startedMs >= {since_ms} \
             UNION ALL SELECT {RESTRICTIONS},NULL,used FROM thumbup_counter WHERE id = {}",
            Counter::Restrictions as u8
        );
        let mut script =
            vec![Sql::plain(lock_setup(&setup, engine::Lock::Shared)), Sql::plain(erasures)];
        script.extend(texts(types, |names| {
            format!("SELECT {TYPE},name,0,0,0,definition FROM thumbup_type WHERE name IN ({names})")
        }));
        script.extend(self.post_counts(keys, &format!(" ORDER BY id{for_update}")));
        let numbered = keys.names.iter().zip(numbers).collect_vec();
        let end = on_conflict("name", &["name"]);
        script.extend(insert("thumbup_target", &numbered, &end, |&(&name, number), params| {
            params.push(name.into());
            format!("?,{number},'0'")
        }));
        script.extend(self.named_counts(keys).chain(self.pairs(keys)));
        script
    }

    pub(super) fn write(&self, write: &Write) -> Vec<Sql> {
        let Dialect { datetime, on_conflict, now, .. } = self.dialect;
        let mut script = Vec::new();
        for table in [Table::Likes, Table::Reactions] {
            for ids in write.removed_from(table).chunks(MAX_LIST) {
                let text =
                    format!("DELETE FROM {} WHERE id IN ({})", table.name(), ids.iter().join(","));
                script.push(Sql::plain(text).changing(ids.len()));
            }
        }
        for likes in write.new_likes.chunks(MAX_LIST) {
            let row = |&(user, post, at): &_, _: &mut _| format!("{user},{post},{}", datetime(at));
            let sql = insert("thumb (userId, blogId, createTime)", likes, "", row);
            script.extend(sql.map(|sql| sql.changing(likes.len())));
        }
        for reactions in write.new_reactions.chunks(MAX_LIST) {
            let table = "thumbup_reaction (target, type, userId, kind, createTime)";
            let sql = insert(table, reactions, "", |reaction, params| {
                let &NewReaction { target, type_name, user, kind, unix_ms } = reaction;
                params.extend([type_name.into(), user.into()]);
                format!("{target},?,?,{kind},{unix_ms}")
            });
            script.extend(sql.map(|sql| sql.changing(reactions.len())));
        }
        // One statement for each distinct step, of which even a large batch has few.
        for (step, posts) in write.post_steps.iter().map(|&(post, by)| (by, post)).into_group_map()
        {
            // Naming updateTime keeps MySQL from setting it.
            script.extend(lists(&posts, |ids| {
                format!(
                    "UPDATE blog SET thumbCount = COALESCE(thumbCount + ({step}), {step}), \
                     updateTime = updateTime WHERE id IN ({ids})"
                )
            }));
        }
        let end = on_conflict("name", &["counts"]);
        script.extend(insert(
            "thumbup_target (name, id, counts)",
            &write.counts,
            &end,
            |(name, id, list), params| {
                params.push((*name).into());
                format!("?,{id},'{list}'")
            },
        ));
        script.extend(lists(&write.unused.iter().map(|it| it.1).collect_vec(), |ids| {
            format!(
                "DELETE FROM thumbup_target WHERE id IN ({ids}) \
                 AND (SELECT MIN(kind) FROM thumbup_reaction WHERE target = thumbup_target.id) IS NULL \
                 AND NOT EXISTS (SELECT 1 FROM thumbup_hidden WHERE target = thumbup_target.id)"
            )
        }));
        let table = "thumbup_removal (target, userDigest, logged)";
        script.extend(insert(table, &write.removals, "", |(id, user), _| {
            format!("{id},{user},{now}")
        }));
        let table = "thumbup_pending (target, payload, logged)";
        script.extend(insert(table, &write.pending, "", |(id, payload), params| {
            params.push(payload.as_str().into());
            format!("{id},?,{now}")
        }));
        script
    }

    fn count(&self) -> String {
        format!("COALESCE({}, 0)", self.dialect.count)
    }

    fn post_counts(&self, keys: &Keys, end: &str) -> Vec<Sql> {
        let (count, index) = (self.count(), self.dialect.by_primary_key);
        let select = format!("SELECT {COUNTS},NULL,id,NULL,0,{count},0,0 FROM blog{index}");
        lists(&keys.posts, |ids| format!("{select} WHERE id IN ({ids}){end}")).collect()
    }

    fn named_counts(&self, keys: &Keys) -> impl Iterator<Item = Sql> {
        let index = self.dialect.by_primary_key;
        texts(&keys.names, move |names| {
            format!(
                "SELECT {COUNTS},name,id,NULL,0,counts,0,0 FROM thumbup_target{index} \
                 WHERE name IN ({names})"
            )
        })
    }

    fn pairs(&self, keys: &Keys) -> Vec<Sql> {
        let Dialect { join_in_order: join, by_index, by_primary_key, unix_seconds, .. } =
            self.dialect;
        let (count, by_pair) = (self.count(), by_index("thumbup_pair"));
        let likes = keys.likes.chunks(MAX_LIST).map(|pairs| {
            let rows = pairs.iter().map(|(user, post)| format!("{user},{post}")).collect_vec();
            Sql::plain(format!(
                "SELECT {PAIR},NULL,r.blogId,r.userId,0,(SELECT {count} FROM blog WHERE id = r.blogId),\
                 r.id,1000 * {} FROM ({}) a {join} thumb r{} \
                 ON r.userId = column1 AND r.blogId = column2",
                unix_seconds("r.createTime"),
                (self.table)(&rows),
                self.by_pair
            ))
        });
        let of_posts = keys.post_pairs.chunks(MAX_LIST).map(|pairs| {
            let rows = pairs.iter().map(|(post, _)| format!("{post},?")).collect_vec();
            let text = format!(
                "SELECT {PAIR},NULL,r.target,r.userId,r.kind,(SELECT {count} FROM blog WHERE id = r.target),\
                 r.id,r.createTime FROM ({}) a {join} thumbup_reaction r{by_pair} \
                 ON r.target = column1 AND r.userId = column2",
                (self.table)(&rows)
            );
            Sql::new(text, pairs.iter().map(|&(_, user)| user.into()).collect())
        });
        let named = keys.named_pairs.chunks(MAX_LIST).map(|pairs| {
            let text = format!(
                "SELECT {PAIR},t.name,t.id,r.userId,r.kind,t.counts,r.id,r.createTime \
                 FROM ({}) a {join} thumbup_target t{by_primary_key} ON t.name = column1 \
                 {join} thumbup_reaction r{by_pair} ON r.target = t.id AND r.userId = column2",
                (self.table)(&vec!["?,?".into(); pairs.len()])
            );
            Sql::new(
                text,
                pairs.iter().flat_map(|&(name, user)| [name.into(), user.into()]).collect(),
            )
        });
        likes.chain(of_posts).chain(named).collect()
    }
}

/// A statement for each part of a list of numbers.
fn lists(all: &[i64], text: impl Fn(String) -> String) -> impl Iterator<Item = Sql> {
    all.chunks(MAX_LIST).map(move |some| Sql::plain(text(some.iter().join(","))))
}

/// The same for texts, which become parameters.
fn texts(all: &[&str], text: impl Fn(String) -> String) -> impl Iterator<Item = Sql> {
    all.chunks(MAX_LIST).map(move |some| {
        Sql::new(text(placeholders(some.len())), some.iter().map(|&it| it.into()).collect())
    })
}

/// `values` writes one row, and adds its parameters.
fn insert<T>(
    table: &str,
    rows: &[T],
    end: &str,
    values: impl Fn(&T, &mut Vec<Value>) -> String,
) -> impl Iterator<Item = Sql> {
    rows.chunks(MAX_LIST).map(move |rows| {
        let mut params = Vec::new();
        let rows = rows.iter().map(|row| values(row, &mut params)).join("),(");
        Sql::new(format!("INSERT INTO {table} VALUES ({rows}) {end}"), params)
    })
}
