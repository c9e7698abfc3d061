//! The [batch](crate::batch) statements, as calls of the functions in `3.sql`. A function keeps its plans
//! and its settings, and unlike a prepared statement it works through any pooler.

use std::fmt::{Display, Write as _};

use crate::batch::{Blind, Cross, Keys, Lock, Mask, Read, Write};
use crate::engine::placeholders;
use crate::kinds::Kinds;
use crate::model::Table;
use crate::row::{Sql, Value};

/// Stands for the schema in a call, since the search path is not set yet.
pub(super) const SCHEMA: &str = "$schema";

/// PostgreSQL would compress a longer row.
const MAX_PENDING_BYTES: usize = 1_900;

pub(super) fn read(Read { keys, likers, reactors, limit, removers }: &Read) -> Sql {
    let mask = |mask: &Mask| format!("x{}", hex::encode(mask.0));
    let users = [
        array(likers.iter().map(|it| it.0)),
        array(likers.iter().map(|it| mask(&it.1))),
        array(reactors.iter().map(|it| it.0)),
        array(reactors.iter().map(|it| mask(&it.1))),
        (*limit as i64).into(),
        array(removers),
    ];
    call("thumbup_read", arrays_of(keys).into_iter().chain(users))
}

pub(super) fn cross(&Cross { table, targets, users }: &Cross) -> Sql {
    let function = if table == Table::Likes { "thumbup_cross_likes" } else { "thumbup_cross" };
    call(function, [array(targets), array(users)])
}

pub(super) fn lock(Lock { keys, numbers, types, since_ms }: &Lock) -> Vec<Sql> {
    let rest = [array(numbers), array(types), (*since_ms).into()];
    vec![call("thumbup_lock", arrays_of(keys).into_iter().chain(rest))]
}

pub(super) fn write(write: &Write) -> Vec<Sql> {
    let Write { new_likes, new_reactions, post_steps, counts, unused, removals, pending, .. } =
        write;
    let pending = shared_rows(pending);
    let arrays = [
        array(new_likes.iter().map(|it| it.0)),
        array(new_likes.iter().map(|it| it.1)),
        array(new_likes.iter().map(|it| it.2)),
        array(new_reactions.iter().map(|it| it.target)),
        array(new_reactions.iter().map(|it| it.type_name)),
        array(new_reactions.iter().map(|it| it.user)),
        array(new_reactions.iter().map(|it| it.kind)),
        array(new_reactions.iter().map(|it| it.unix_ms)),
        array(write.removed_from(Table::Likes)),
        array(write.removed_from(Table::Reactions)),
        array(post_steps.iter().map(|it| it.0)),
        array(post_steps.iter().map(|it| it.1)),
        array(counts.iter().map(|it| it.0)),
        array(counts.iter().map(|it| &it.2)),
        array(unused.iter().map(|it| it.1)),
        array(removals.iter().map(|it| it.0)),
        array(removals.iter().map(|it| it.1)),
        array(pending.iter().map(|it| it.0)),
        array(pending.iter().map(|it| &it.1)),
    ];
    vec![call("thumbup_write", arrays)]
}

pub(super) fn blind(blind: &Blind) -> Sql {
    let Blind { mode, types, definitions, deadline_ms, names, numbers, gains, steps, .. } = blind;
    let changes = || steps.iter().map(|it| it.change);
    let removers = if steps.iter().any(|it| it.removes != Kinds::NONE) { &steps[..] } else { &[] };
    let params = [
        mode.0.into(),
        mode.1.as_str().into(),
        mode.2.into(),
        blind.restrictions.into(),
        array(types),
        array(definitions),
        (*deadline_ms).into(),
        changes().map(|it| it.unix_ms).min().unwrap_or_default().into(),
        array(names),
        array(numbers),
        array(gains),
        array(steps.iter().map(|it| it.place + 1)),
        array(changes().map(|it| it.target.type_name())),
        array(changes().map(|it| &it.user)),
        array(steps.iter().map(|it| if it.adds { it.change.kind.place() as i64 } else { -1 })),
        array(changes().map(|it| it.unix_ms)),
        array(removers.iter().map(|it| it.removes.bits())),
        array(removers.iter().map(|it| it.change.user.digest())),
        blind.asked.as_str().into(),
    ];
    let call = call("thumbup_blind_write", params);
    // The statements of one message are one transaction.
    let text = format!("SET TRANSACTION ISOLATION LEVEL READ COMMITTED;{}", call.text);
    Sql { text, commits: true, ..call }
}

/// No shards divide the table of pending rows, so targets can share one.
fn shared_rows(lines: &[(i64, String)]) -> Vec<(i64, String)> {
    let mut rows = Vec::<(i64, String)>::new();
    for (target, line) in lines {
        match rows.last_mut().filter(|row| row.1.len() + line.len() < MAX_PENDING_BYTES) {
            Some((_, row)) => row.extend(["\n", line]),
            None => rows.push((*target, line.clone())),
        }
    }
    rows
}

fn arrays_of(Keys { posts, names, likes, post_pairs, named_pairs }: &Keys) -> [Value; 8] {
    [
        array(posts),
        array(names),
        array(likes.iter().map(|it| it.0)),
        array(likes.iter().map(|it| it.1)),
        array(post_pairs.iter().map(|it| it.0)),
        array(post_pairs.iter().map(|it| it.1)),
        array(named_pairs.iter().map(|it| it.0)),
        array(named_pairs.iter().map(|it| it.1)),
    ]
}

fn call(function: &str, params: impl IntoIterator<Item = Value>) -> Sql {
    let params: Vec<_> = params.into_iter().collect();
    let text = format!("SELECT * FROM {SCHEMA}.{function}({})", placeholders(params.len()));
    Sql { is_call: true, ..Sql::new(text, params) }
}

/// A parameter in the text form of an array. An empty one is NULL, and the function skips its part.
fn array(all: impl IntoIterator<Item = impl Display>) -> Value {
    let mut text = String::new();
    for item in all {
        text.push_str(if text.is_empty() { "{\"" } else { "\",\"" });
        let start = text.len();
        _ = write!(text, "{item}");
        if text[start..].contains(['"', '\\']) {
            let raw = text.split_off(start);
            text.push_str(&raw.replace('\\', "\\\\").replace('"', "\\\""));
        }
    }
    if text.is_empty() { Value::Null } else { Value::Text(text + "\"}") }
}
