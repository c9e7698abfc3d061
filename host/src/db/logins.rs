//! Logins, where there is no Redis.

use std::ops::Range;

use super::{Database, Session, retry};
use crate::error::Result;
use crate::ids::UserId;

/// How many expired logins each new one clears away.
const SWEPT: usize = 10;

/// `life` runs from now, in seconds. The user's oldest logins make room for it.
pub(crate) async fn add(
    database: &Database,
    user: UserId,
    hash: &str,
    life: Range<i64>,
    most: usize,
) -> Result<()> {
    let (select, Range { start: now, end }) = ("SELECT hash FROM thumbup_login WHERE", life);
    retry(|| async {
        let mut tx = database.begin().await?;
        let expired = tx.rows(&format!("{select} expires <= {now} LIMIT {SWEPT}")).await?;
        let own = tx.rows(&format!("{select} userId = {user} ORDER BY expires DESC")).await?;
        for mut row in expired.into_iter().chain(own.into_iter().skip(most - 1)) {
            delete(&mut tx, &row.text(0)).await?;
        }
        tx.run(&format!("INSERT INTO thumbup_login VALUES (?, {user}, {end})"), &[hash]).await?;
        tx.commit().await
    })
    .await
}

pub(crate) async fn expiry(session: &mut Session, hash: &str) -> Result<Option<i64>> {
    let found = session.run("SELECT expires FROM thumbup_login WHERE hash = ?", &[hash]).await?;
    found.rows.first().map(|row| row.integer(0)).transpose()
}

pub(crate) async fn remove(database: &Database, hash: &str) -> Result<()> {
    let mut tx = database.begin().await?;
    delete(&mut tx, hash).await?;
    tx.commit().await
}

async fn delete(tx: &mut Session, hash: &str) -> Result<()> {
    tx.run("DELETE FROM thumbup_login WHERE hash = ?", &[hash]).await.map(drop)
}
