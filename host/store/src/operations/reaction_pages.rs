//! The reactions of a target or of a user, the newest first. A list that spans both tables is merged.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use itertools::{Either, Itertools};

use super::like_pages::{self, Listed, Place};
use super::page_cursor::is_of_row;
use crate::connection::Session;
use crate::engine::BY_USER_AND_TYPE;
use crate::error::Result;
use crate::kinds::Kind;
use crate::model::{Page, Reaction};
use crate::names::{POST, Target, TargetId, User};
use crate::row::{Row, Value};
use crate::store::{MAX_LIST, Store};
use crate::tables::reactions;
use crate::tables::targets::{self, TargetRow};

/// SQLite allows 500 parts in a union.
const MAX_PARTS: usize = 400;
const COLUMNS: &str = "r.userId, r.target, r.kind, r.createTime, r.id";
const NEWEST_FIRST: &str = "ORDER BY r.createTime DESC, r.id DESC";

/// Where a page starts, in each table. It is one number if only `thumb` has more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    /// 0 if there are no more.
    likes: Place,
    /// A time and a row id.
    reactions: Option<(i64, i64)>,
}

impl Bookmark {
    pub const FIRST: Self = Self { likes: (i64::MAX, None), reactions: Some((i64::MAX, i64::MAX)) };
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.likes.0.fmt(f)?;
        self.likes.1.map_or(Ok(()), |row| write!(f, "-{row}"))?;
        self.reactions.map_or(Ok(()), |(time, row)| write!(f, "-{time}-{row}"))
    }
}

impl FromStr for Bookmark {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers: Vec<i64> = text.split('-').map(str::parse).try_collect().map_err(drop)?;
        match numbers[..] {
            _ if text.contains('+') => Err(()),
            [likes] if likes > 0 => Ok(Self { likes: (likes, None), reactions: None }),
            [likes, id] if is_of_row(likes, id) => {
                Ok(Self { likes: (likes, Some(id)), reactions: None })
            }
            [likes, time, row] => Ok(Self { likes: (likes, None), reactions: Some((time, row)) }),
            [likes, id, time, row] if is_of_row(likes, id) => {
                Ok(Self { likes: (likes, Some(id)), reactions: Some((time, row)) })
            }
            _ => Err(()),
        }
    }
}

impl Store {
    /// Who has given the kind to the target.
    pub async fn page_of_target(
        &self,
        target: &Target,
        kind: Kind,
        (from, limit): (Bookmark, usize),
    ) -> Result<Page<Reaction, Bookmark>> {
        let session = &mut self.reader_of(std::slice::from_ref(target)).await?;
        let likes = match target.post().filter(|_| from.likes.0 > 0) {
            Some(post) => like_pages::of_post(session, post, from.likes, limit + 1).await?,
            None => Vec::new(),
        };
        let id = match target.post() {
            Some(post) => post.into(),
            None => {
                let row =
                    targets::read(session, std::slice::from_ref(target)).await?.remove(target);
                row.map_or(TargetId(0), |it| it.id)
            }
        };
        let list = format!("SELECT {COLUMNS} FROM {}", of_target(session, id, kind));
        let rows = newest(session, (&list, Vec::new), from, limit + 1).await?;
        merge(likes, rows, limit, |_| Some(target.clone()))
    }

    /// What the user has given, to targets of one type or of any. It leaves out deleted targets, so a
    /// page may be short while their rows wait to be purged.
    pub async fn page_of_user(
        &self,
        user: &User,
        type_name: Option<&str>,
        (from, limit): (Bookmark, usize),
    ) -> Result<Page<Reaction, Bookmark>> {
        let session = &mut self.reader_of_all().await?;
        let with_likes = from.likes.0 > 0 && type_name.is_none_or(|name| name == POST);
        let likes = match user.number().filter(|_| with_likes) {
            Some(user) => like_pages::of_user(session, user, from.likes, limit + 1).await?,
            None => Vec::new(),
        };
        let index = (session.dialect().by_index)(BY_USER_AND_TYPE);
        let types = match type_name {
            Some(name) => vec![name.into()],
            // An index without the type would slow every write, and a user has few types.
            None => {
                let sql = match self.is_sharded() {
                    true => format!(
                        "SELECT DISTINCT type FROM thumbup_reaction{index} WHERE userId = ?"
                    ),
                    false => format!(
                        "SELECT name FROM thumbup_type WHERE (SELECT r.id FROM \
                         thumbup_reaction r{index} WHERE r.userId = ? AND r.type = name LIMIT 1) IS NOT NULL"
                    ),
                };
                let used = session.run(&sql, vec![user.into()]).await?.rows.into_iter();
                used.map(|mut row| row.text(0)).chain([POST.into()]).unique().collect()
            }
        };
        let list = format!(
            "SELECT {COLUMNS} FROM thumbup_reaction r{index} WHERE r.userId = ? AND r.type = ?"
        );
        let mut rows = Vec::new();
        for name in types.iter().filter(|&name| name != POST || user.number().is_none()) {
            let params = || vec![user.into(), name.as_str().into()];
            rows.extend(newest(session, (&list, params), from, limit + 1).await?);
        }
        rows.sort_by_key(|row| Reverse((row.integer(3).ok(), row.integer(4).ok())));
        rows.truncate(limit + 1);
        let numbers = rows.iter().map(|row| row.integer(1).map(TargetId)).try_collect()?;
        let live = targets::by_number(session, numbers).await?;
        merge(likes, rows, limit, |id| live.get(&id).cloned())
    }

    /// The newest reactions of each target, in the order asked, from a fixed number of statements.
    pub async fn recent(&self, asked: &[Target], limit: usize) -> Result<Vec<Vec<Reaction>>> {
        let session = &mut self.reader().await?;
        let counts = targets::read(session, asked).await?;
        let (mut likes, mut others) = (Vec::new(), Vec::new());
        let (mut small, mut most_rows) = (Vec::new(), 0);
        for &TargetRow { id, ref counts, .. } in counts.values().filter(|row| !row.counts.is_zero())
        {
            let kinds = counts.kinds().iter().collect_vec();
            likes.extend(id.post().map(|post| like_pages::newest_of_post(session, post, limit)));
            // To read a small target whole takes no more rows than a part for each kind, and one seek.
            let room = (limit * kinds.len()) as i64;
            if kinds.iter().fold(0_i64, |sum, &kind| sum.saturating_add(counts.get(kind))) <= room {
                small.push(id);
                most_rows += 2 * room;
            } else {
                others.extend(kinds.into_iter().map(|kind| {
                    let from = of_target(session, id, kind);
                    format!("SELECT {COLUMNS} FROM {from} {NEWEST_FIRST} LIMIT {limit}")
                }));
            }
        }
        others.extend(small.chunks(MAX_LIST).map(|ids| {
            let ids = ids.iter().join(",");
            format!("SELECT {COLUMNS} FROM thumbup_reaction r WHERE r.target IN ({ids}) LIMIT {most_rows}")
        }));
        let mut found = HashMap::<TargetId, Vec<_>>::new();
        for parts in [likes, others].into_iter().filter(|parts| !parts.is_empty()) {
            for mut row in
                session.rows(&union(&parts.chunks(MAX_PARTS).map(union).collect_vec())).await?
            {
                if let Some(((user, id), kind)) = reactions::read(&mut row)? {
                    found.entry(id).or_default().push((
                        row.integer(3)?,
                        row.integer(4)?,
                        user,
                        kind,
                    ));
                }
            }
        }
        let each = asked.iter().map(|target| {
            let rows = counts.get(target).and_then(|row| found.get(&row.id));
            let rows = rows.into_iter().flatten().sorted_unstable().rev();
            let reaction =
                |(unix_ms, _, user, kind)| Reaction { user, target: target.clone(), kind, unix_ms };
            rows.take(limit).cloned().map(reaction).collect()
        });
        Ok(each.collect())
    }
}

fn union(parts: &[String]) -> String {
    parts.iter().map(|part| format!("SELECT * FROM ({part}) p")).join(" UNION ALL ")
}

fn of_target(session: &Session, id: TargetId, kind: Kind) -> String {
    let index = (session.dialect().by_index)("thumbup_of_target");
    format!("thumbup_reaction r{index} WHERE r.target = {id} AND r.kind = {}", kind.place())
}

async fn newest(
    session: &mut Session,
    (list, params): (&str, impl Fn() -> Vec<Value>),
    from: Bookmark,
    wanted: usize,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let Some((time, row)) = from.reactions else {
        return Ok(rows);
    };
    // Each range is one seek in the index. Joined by OR, they might be read from the top.
    let same_time = (time < i64::MAX).then(|| format!("= {time} AND r.id <= {row}"));
    for range in same_time.into_iter().chain([format!("< {time}")]) {
        if rows.len() < wanted {
            let limit = wanted - rows.len();
            let sql = format!("{list} AND r.createTime {range} {NEWEST_FIRST} LIMIT {limit}");
            rows.extend(session.run(&sql, params()).await?.rows);
        }
    }
    Ok(rows)
}

/// Each list has one row more than a page, if there are so many.
fn merge(
    likes: Vec<Listed>,
    rows: Vec<Row>,
    limit: usize,
    target: impl Fn(TargetId) -> Option<Target>,
) -> Result<Page<Reaction, Bookmark>> {
    let others = rows.into_iter().map(|mut row| {
        let (unix_ms, id) = (row.integer(3)?, row.integer(4)?);
        let reaction = reactions::read(&mut row)?.and_then(|((user, id), kind)| {
            Some(Reaction { user, target: target(id)?, kind, unix_ms })
        });
        Ok((unix_ms, Either::Right((unix_ms, id)), reaction))
    });
    let others: Vec<_> = others.collect::<Result<_>>()?;
    let likes = likes.into_iter().map(|it| (it.unix_ms, Either::Left(it.cursor), it.reaction));
    let mut all = likes.merge_by(others, |a, b| a.0 > b.0);
    let items = all.by_ref().take(limit).filter_map(|(.., reaction)| reaction).collect();
    let (likes, others): (Vec<_>, Vec<_>) = all.partition_map(|(_, place, _)| place);
    let next = Bookmark {
        likes: likes.first().copied().unwrap_or_default(),
        reactions: others.first().copied(),
    };
    Ok(Page { items, next: (likes.len() + others.len() > 0).then_some(next) })
}
