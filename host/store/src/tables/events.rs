//! The rows of `thumbup_event`.
//!
//! Only the sequencer numbers events, under a lock that it holds until its commit. So events appear in
//! the order of their numbers, and a reader who follows those skips none.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::counters::{self, Counter, NUMBERS_PER_MS};
use crate::connection::Session;
use crate::error::Result;
use crate::event::{Event, EventKind, Sequence};
use crate::model::now_unix_ms;
use crate::names::{Target, User};
use crate::row::{Row, Value};
use crate::store::MAX_LIST;

pub(crate) const REMOVED: i64 = 0;
pub(crate) const ADDED: i64 = 1;
/// Its `userId` is the post's author.
pub(crate) const DELETED: i64 = 2;
pub(crate) const ERASED: i64 = 3;
pub(crate) const COUNTED: i64 = 4;
/// Its `total` is 1 if the reactions are kept.
pub(crate) const BANNED: i64 = 5;
pub(crate) const UNBANNED: i64 = 6;
/// Its `userId` is the id of the target that it was merged into.
pub(crate) const TARGET_MERGED: i64 = 7;
pub(crate) const USER_MERGED: i64 = 8;
/// No event, but the row before each [`USER_MERGED`]. It names the other user, where an erasure finds them.
pub(crate) const MERGED_INTO: i64 = 9;

/// The columns `timeMs, action, total, kind, userId`.
#[derive(Serialize, Deserialize)]
pub(crate) struct EventRow(
    pub(crate) i64,
    pub(crate) i64,
    pub(crate) i64,
    pub(crate) String,
    pub(crate) String,
);

impl EventRow {
    /// One that has no kind.
    pub(crate) fn now(action: i64, total: i64, user: String) -> Self {
        Self(now_unix_ms(), action, total, String::new(), user)
    }
}

/// Takes each event after its target, in the short form.
pub(crate) async fn append(tx: &mut Session, events: &[(String, &EventRow)]) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let mut last = counters::lock(tx, Counter::Events).await?.max(now_unix_ms() * NUMBERS_PER_MS);
    for events in events.chunks(MAX_LIST) {
        let (mut rows, mut params) = (Vec::new(), Vec::<Value>::new());
        for (target, EventRow(unix_ms, action, count, kind, user)) in events {
            last += 1;
            rows.push(format!("({last},{unix_ms},{action},{count},?,?,?)"));
            params.extend([target, kind, user].map(|text| text.as_str().into()));
        }
        tx.defer(format!("INSERT INTO thumbup_event VALUES {}", rows.join(",")), params).await?;
    }
    counters::set(tx, Counter::Events, last).await
}

/// Also returns the number of the last row, which may be one that no host could have written.
pub(crate) async fn after(
    session: &mut Session,
    cursor: Sequence,
    limit: usize,
) -> Result<(Vec<Event>, Option<Sequence>)> {
    let sql = format!(
        "SELECT seq, timeMs, action, total, target, kind, userId, CASE WHEN action = {USER_MERGED} \
         THEN (SELECT o.userId FROM thumbup_event o WHERE o.seq = e.seq - 1) END FROM thumbup_event e \
         WHERE action <> {MERGED_INTO} AND seq > {cursor} ORDER BY seq LIMIT {limit}"
    );
    let mut rows = session.rows(&sql).await?;
    let last = rows.last().map(|row| row.integer(0)).transpose()?;
    Ok((rows.iter_mut().filter_map(event).collect(), last))
}

fn event(row: &mut Row) -> Option<Event> {
    let [sequence, unix_ms, action, count] = [0, 1, 2, 3].map(|column| row.integer(column).ok());
    let (target, name) = (Target::from_short(&row.text(4)), row.text(6));
    let user = name.parse::<User>().ok();
    let (what, author) = match action? {
        DELETED => (EventKind::TargetDeleted(target?), user),
        ERASED => (EventKind::UserErased(user?), None),
        COUNTED => {
            (EventKind::CountChanged { target: target?, kind: row.text(5), count: count? }, None)
        }
        BANNED => (EventKind::UserBanned { user: user?, keeps_reactions: count? == 1 }, None),
        UNBANNED => (EventKind::UserUnbanned(user?), None),
        USER_MERGED => (EventKind::UserMerged { user: user?, into: row.any_user(7) }, None),
        TARGET_MERGED => (EventKind::TargetMerged { target: target?, into: name }, None),
        action @ (ADDED | REMOVED) => {
            let (added, kind) = (action == ADDED, row.text(5));
            (EventKind::Reaction { added, target: target?, kind, user: user?, count: count? }, None)
        }
        _ => return None,
    };
    Some(Event { sequence: sequence?, unix_ms: unix_ms?, what, author })
}

/// Some of the events that name the user, other than that of their erasure.
pub(crate) async fn naming(
    session: &mut Session,
    user: &User,
    limit: usize,
) -> Result<Vec<Sequence>> {
    let sql = format!(
        "SELECT seq FROM thumbup_event WHERE userId = ? AND action NOT IN ({ERASED}, {TARGET_MERGED}) LIMIT {limit}"
    );
    session.run(&sql, vec![user.into()]).await?.rows.iter().map(|row| row.integer(0)).collect()
}

/// Removes these events, except that a deleted post only loses its author, and that a removal leaves its count. That
/// may be its target's last, as an addition's cannot be once its reaction is gone.
pub(crate) async fn strike_out(tx: &mut Session, events: &[Sequence]) -> Result<()> {
    if !events.is_empty() {
        let among = format!("seq IN ({})", events.iter().join(","));
        let others = format!("action NOT IN ({REMOVED}, {DELETED})");
        tx.execute(&format!("DELETE FROM thumbup_event WHERE {among} AND {others}")).await?;
        let action = format!("CASE WHEN action = {DELETED} THEN {DELETED} ELSE {COUNTED} END");
        tx.execute(&format!(
            "UPDATE thumbup_event SET userId = '', action = {action} WHERE {among}"
        ))
        .await?;
    }
    Ok(())
}
