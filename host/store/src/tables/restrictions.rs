//! The rows of `thumbup_restriction`. A lifted one stays for a day, so that hosts can read only what has changed.

use foldhash::HashMap;
use itertools::Itertools;

use super::counters::{self, Counter};
use super::jobs::NEVER;
use crate::connection::Session;
use crate::engine::placeholders;
use crate::error::Result;
use crate::model::now_unix_ms;
use crate::restrictions::{KnownRestrictions, Restriction, Restrictions, Subject};
use crate::row::{Row, Value};
use crate::store::{MAX_LIST, MAX_ROWS};

pub(crate) const LIFTED_MS: i64 = 86_400_000;

const SELECT: &str = "SELECT digest, name, state FROM thumbup_restriction";

#[derive(Clone, PartialEq)]
pub(crate) struct RestrictionRow {
    pub(crate) subject: Subject,
    /// The user, or the target in its short form. Empty without a sanction, and once the user is erased.
    pub(crate) name: String,
    pub(crate) state: Restriction,
}

impl RestrictionRow {
    fn read(mut row: Row) -> Option<Self> {
        let state = Restriction::from_number(row.integer(2).ok()?);
        Some(Self { subject: Subject::parse(&row.text(0))?, name: row.text(1), state })
    }
}

/// One for each subject, in order, whether or not it is stored.
pub(crate) async fn select(
    session: &mut Session,
    subjects: &[Subject],
) -> Result<Vec<RestrictionRow>> {
    let mut found = HashMap::default();
    for some in subjects.chunks(MAX_LIST) {
        let sql = format!("{SELECT} WHERE digest IN ({})", placeholders(some.len()));
        let rows = session.run(&sql, some.iter().map(text).collect()).await?.rows;
        found.extend(rows.into_iter().filter_map(RestrictionRow::read).map(|it| (it.subject, it)));
    }
    let none = |subject| RestrictionRow { subject, name: String::new(), state: <_>::default() };
    Ok(subjects.iter().map(|it| found.get(it).cloned().unwrap_or_else(|| none(*it))).collect())
}

pub(crate) async fn select_one(
    session: &mut Session,
    of: impl Into<Subject>,
) -> Result<RestrictionRow> {
    Ok(select(session, &[of.into()]).await?.remove(0))
}

/// Gives `take` every row that holds, in the order of their subjects.
pub(crate) async fn read_all<E: From<crate::Error>>(
    session: &mut Session,
    mut take: impl FnMut(RestrictionRow) -> Result<(), E>,
) -> Result<(), E> {
    let sql = format!("{SELECT} WHERE digest > ? ORDER BY digest LIMIT {MAX_ROWS}");
    let mut after = Some(String::new());
    while let Some(last) = after {
        let rows = session.run(&sql, vec![Value::Text(last)]).await?.rows;
        let is_full = rows.len() == MAX_ROWS;
        let rows = rows.into_iter().filter_map(RestrictionRow::read).collect_vec();
        after = rows.last().filter(|_| is_full).map(|row| row.subject.to_string());
        rows.into_iter().filter(|it| it.state != <_>::default()).try_for_each(&mut take)?;
    }
    Ok(())
}

/// Takes distinct rows. Writers must be excluded.
pub(crate) async fn put(tx: &mut Session, rows: &[RestrictionRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    // By the clock, so that no version is given twice after a restore.
    let now = now_unix_ms();
    let version = now.max(counters::lock(tx, Counter::Restrictions).await? + 1);
    let upsert = (tx.dialect().on_conflict)("digest", &["name", "state", "version", "liftedMs"]);
    for rows in rows.chunks(MAX_LIST) {
        let values = rows.iter().map(|RestrictionRow { state, .. }| {
            let lifted_ms = if *state == <_>::default() { now } else { NEVER };
            format!("(?,?,{},{version},{lifted_ms})", state.to_number())
        });
        let sql = format!("INSERT INTO thumbup_restriction VALUES {} {upsert}", values.format(","));
        let params = rows.iter().flat_map(|it| [text(&it.subject), it.name.as_str().into()]);
        tx.defer(sql, params.collect()).await?;
    }
    counters::set(tx, Counter::Restrictions, version).await
}

/// Leaves a ban only its digest.
pub(crate) async fn erase_name(tx: &mut Session, of: impl Into<Subject>) -> Result<()> {
    let sql = "UPDATE thumbup_restriction SET name = '' WHERE digest = ?";
    tx.defer(sql, vec![text(&of.into())]).await
}

/// Brings the copy in memory up to a version that the database has just given.
pub(crate) async fn catch_up(
    session: &mut Session,
    known: &KnownRestrictions,
    seen: i64,
) -> Result<()> {
    if known.read().version == seen {
        // Whoever holds it is reading a later version.
        let confirmed_ms = known.confirmed_ms.try_lock();
        confirmed_ms.into_iter().for_each(|mut it| *it = now_unix_ms());
        return Ok(());
    }
    let mut confirmed_ms = known.confirmed_ms.lock().await;
    let ([version], now) = (counters::read(session, [Counter::Restrictions]).await?, now_unix_ms());
    let own = known.read().version;
    let can_follow = own < version && now - *confirmed_ms < LIFTED_MS / 2;
    let sql = format!("{SELECT} WHERE version > {own} LIMIT {MAX_ROWS}");
    let changed = if can_follow { session.rows(&sql).await? } else { Vec::new() };
    if can_follow && changed.len() < MAX_ROWS {
        let all = &mut *known.all.write();
        for RestrictionRow { subject, state, .. } in
            changed.into_iter().filter_map(RestrictionRow::read)
        {
            match state == <_>::default() {
                true => all.by_subject.remove(&subject),
                false => all.by_subject.insert(subject, state),
            };
        }
        all.version = version;
    } else if own != version {
        let mut by_subject = HashMap::default();
        read_all(session, |row| Result::<_>::Ok(_ = by_subject.insert(row.subject, row.state)))
            .await?;
        *known.all.write() = Restrictions { version, by_subject };
    }
    *confirmed_ms = now;
    Ok(())
}

fn text(subject: &Subject) -> Value {
    Value::Text(subject.to_string())
}
