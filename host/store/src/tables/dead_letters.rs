//! What the journal acknowledged but the database cannot take, kept for an operator to read.

use itertools::Itertools;

use super::cursors::Position;
use crate::connection::Session;
use crate::error::{Error, Result};
use crate::model::Change;
use crate::names::User;
use crate::row::Row;

/// An entry's partition and position.
pub(crate) type Source = (usize, Position);

/// Keeps what is left over from one entry.
pub(crate) async fn add(tx: &mut Session, source: Source, payload: &str) -> Result<()> {
    let (partition, Position { epoch, seq }) = source;
    let upsert = (tx.dialect().on_conflict)("partitionId, epoch, seq", &["payload"]);
    let sql = format!("INSERT INTO thumbup_dead_letter VALUES (?, ?, ?, ?) {upsert}");
    let params = vec![(partition as i64).into(), epoch.into(), seq.into(), payload.into()];
    tx.run(&sql, params).await.map(drop)
}

/// Each change gets its line of the journal, followed by the cause. The line has the kind as its
/// position, from 1, in the `places` of the type's row in `thumbup_type`.
pub(crate) fn describe(refused: &[(&Change, Error)]) -> String {
    let line = |(change, error): &(_, Error)| format!("{change} {error}").replace('\n', " ");
    refused.iter().map(line).join("\n")
}

/// The users whose changes were refused in these entries, which are consecutive.
pub(crate) async fn users_among(
    tx: &mut Session,
    partition: usize,
    entries: &[Position],
) -> Result<Vec<User>> {
    let mut users = Vec::new();
    for run in entries.chunk_by(|a, b| a.epoch == b.epoch) {
        let (Position { epoch, seq: first }, last) = (run[0], run[run.len() - 1].seq);
        let sql = format!(
            "SELECT payload FROM thumbup_dead_letter WHERE partitionId = {partition} \
             AND epoch = {epoch} AND seq BETWEEN {first} AND {last}"
        );
        for mut row in tx.rows(&sql).await? {
            let user = |line: &str| User::unescape(line.split(' ').next()?);
            users.extend(row.text(0).lines().filter_map(user));
        }
    }
    Ok(users)
}

/// The next entries that may have a line of the user's.
pub(crate) async fn naming(
    session: &mut Session,
    user: &User,
    after: Option<Source>,
) -> Result<Vec<Source>> {
    let (partition, Position { epoch, seq }) = after.unwrap_or((0, Position { epoch: -1, seq: 0 }));
    let sql = format!(
        "SELECT partitionId, epoch, seq FROM thumbup_dead_letter \
         WHERE (partitionId, epoch, seq) > ({partition}, {epoch}, {seq}) \
         AND REPLACE(payload, ?, '') <> payload ORDER BY partitionId, epoch, seq LIMIT 100"
    );
    session.be_patient();
    // An entry that could not be decoded has its quotes escaped.
    let escaped = user.escaped();
    let longest = escaped.split('\'').max_by_key(|part| part.len()).filter(|it| !it.is_empty());
    let rows = session.run(&sql, vec![longest.unwrap_or("'").into()]).await?.rows;
    let source = |row: &Row| {
        Ok((row.integer(0)? as usize, Position { epoch: row.integer(1)?, seq: row.integer(2)? }))
    };
    rows.iter().map(source).collect()
}

/// Removes the user's lines from an entry, and the entry if it has no others.
pub(crate) async fn strike_out(tx: &mut Session, source: Source, user: &User) -> Result<()> {
    let (partition, Position { epoch, seq }) = source;
    let row = format!(
        "thumbup_dead_letter WHERE partitionId = {partition} AND epoch = {epoch} AND seq = {seq}"
    );
    let select = format!("SELECT payload FROM {row}{}", tx.dialect().for_update);
    let Some(payload) = tx.rows(&select).await?.pop().map(|mut row| row.text(0)) else {
        return Ok(());
    };
    match without_lines_of(user, &payload) {
        rest if rest.is_empty() => tx.execute(&format!("DELETE FROM {row}")).await.map(drop),
        rest if rest != payload => add(tx, source, &rest).await,
        _ => Ok(()),
    }
}

/// An entry that could not be decoded is one line of escaped bytes.
fn without_lines_of(user: &User, payload: &str) -> String {
    let is_others = |line: &&str| {
        let first = line.split(' ').next().unwrap_or_default().replace("\\'", "'");
        User::unescape(&first).is_none_or(|named| named != *user)
    };
    let lines = payload.split('\n').map(|line| line.split("\\n").filter(is_others).join("\\n"));
    lines.filter(|line| !line.is_empty()).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_own_lines_are_struck_out() {
        for (user, payload, rest) in [
            ("7", "7 1 1 5 refused\n77 7 1 5 refused\n7 2 1 5 refused", "77 7 1 5 refused"),
            ("7", r"8 7 1 5\n7 1 1 5\n\xff", r"8 7 1 5\n\xff"),
            ("o'b c", r"o\'b%20c a:b -4 1 1 5\n\xff", r"\xff"),
            ("ann", "ann a:b -4 1 1 5 refused", ""),
            ("ann", "Ann a:ann -4 1 1 5 refused", "Ann a:ann -4 1 1 5 refused"),
        ] {
            assert_eq!(without_lines_of(&user.parse().unwrap(), payload), rest);
        }
    }
}
