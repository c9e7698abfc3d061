//! Logins, each under a hash of its cookie.

use std::collections::HashMap;
use std::ops::Range;

use crate::engine::placeholders;
use crate::error::Result;
use crate::ids::UserId;
use crate::names::{User, sha256_half};
use crate::store::{Store, retry};

/// How many expired logins each new one clears away.
const EXPIRED_PER_LOGIN: usize = 10;
const DELETE: &str = "DELETE FROM thumbup_login WHERE hash = ?";

impl Store {
    /// `user` is any number that stands for the user.
    /// `life` runs from now, in seconds. The user's oldest logins make room for it.
    pub async fn add_login(
        &self,
        user: i64,
        hash: &str,
        life: Range<i64>,
        most: usize,
    ) -> Result<()> {
        let (select, Range { start: now, end }) = ("SELECT hash FROM thumbup_login WHERE", life);
        retry(|| async {
            let mut tx = self.begin().await?;
            let expired =
                tx.rows(&format!("{select} expires <= {now} LIMIT {EXPIRED_PER_LOGIN}")).await?;
            let own = tx.rows(&format!("{select} userId = {user} ORDER BY expires DESC")).await?;
            for mut row in expired.into_iter().chain(own.into_iter().skip(most - 1)) {
                tx.run(DELETE, vec![row.text(0).as_str().into()]).await?;
            }
            tx.run(
                &format!("INSERT INTO thumbup_login VALUES (?, {user}, {end})"),
                vec![hash.into()],
            )
            .await?;
            tx.commit().await
        })
        .await
    }

    /// When each of these logins expires, if it exists.
    pub async fn login_expiries(&self, hashes: &[String]) -> Result<HashMap<String, i64>> {
        let list = placeholders(hashes.len());
        let sql = format!("SELECT hash, expires FROM thumbup_login WHERE hash IN ({list})");
        let hashes = hashes.iter().map(|hash| hash.as_str().into()).collect();
        let rows = self.reader().await?.run(&sql, hashes).await?.rows;
        rows.into_iter().map(|mut row| Ok((row.text(0), row.integer(1)?))).collect()
    }

    /// `user` is the number that [`Self::add_login`] was given.
    pub async fn remove_logins_of(&self, user: i64) -> Result<()> {
        retry(|| self.write(format!("DELETE FROM thumbup_login WHERE userId = {user}"), Vec::new()))
            .await
    }

    pub async fn remove_login(&self, hash: &str) -> Result<()> {
        self.write(DELETE, vec![hash.into()]).await
    }

    pub async fn remove_all_logins(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.be_patient();
        tx.execute("DELETE FROM thumbup_login").await?;
        tx.commit().await
    }
}

/// What stands for the user in the table, which takes only numbers. It decides only whose oldest login
/// makes room, and nobody can find a name that shares another's.
pub fn login_owner(user: &User) -> i64 {
    user.number().map(UserId::get).unwrap_or_else(|| {
        let hash = sha256_half(&user.to_string());
        i64::from_be_bytes(std::array::from_fn(|index| hash[index])) | i64::MIN
    })
}
