//! The key that signs login cookies, and the logins themselves where there is no Redis.

use std::ops::Range;

use crate::connection::Session;
use crate::error::Result;
use crate::store::{Store, retry};

/// How many expired logins each new one clears away.
const SWEPT: usize = 10;
const DELETE: &str = "DELETE FROM thumbup_login WHERE hash = ?";

impl Store {
    /// The fleet's key; the first host to ask stores `new`.
    ///
    /// It is the row of user 0, who cannot exist, and never expires.
    pub async fn signing_key(&self, new: &str) -> Result<String> {
        if let Some(key) = stored_key(&mut self.reader().await?).await? {
            return Ok(key);
        }
        retry(|| async {
            let mut tx = self.begin().await?;
            // Hosts that start together take turns.
            let lock = tx.dialect().for_update;
            tx.rows(&format!("SELECT id FROM thumbup_setup WHERE id = 1{lock}")).await?;
            let stored = stored_key(&mut tx).await?;
            if stored.is_none() {
                let insert = format!("INSERT INTO thumbup_login VALUES (?, 0, {})", i64::MAX);
                tx.run(&insert, vec![new.into()]).await?;
            }
            tx.commit().await?;
            Ok(stored.unwrap_or_else(|| new.into()))
        })
        .await
    }

    /// `user` is any number but 0 that stands for the user.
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
            let expired = tx.rows(&format!("{select} expires <= {now} LIMIT {SWEPT}")).await?;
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

    pub async fn login_expiry(&self, hash: &str) -> Result<Option<i64>> {
        let session = &mut self.reader().await?;
        let found = session
            .run("SELECT expires FROM thumbup_login WHERE hash = ?", vec![hash.into()])
            .await?;
        found.rows.first().map(|row| row.integer(0)).transpose()
    }

    /// `user` is the number that [`Self::add_login`] was given.
    pub async fn remove_logins_of(&self, user: i64) -> Result<()> {
        retry(|| self.write(format!("DELETE FROM thumbup_login WHERE userId = {user}"), Vec::new()))
            .await
    }

    pub async fn remove_login(&self, hash: &str) -> Result<()> {
        self.write(DELETE, vec![hash.into()]).await
    }
}

async fn stored_key(session: &mut Session) -> Result<Option<String>> {
    let mut rows = session.rows("SELECT hash FROM thumbup_login WHERE userId = 0").await?;
    // `PAD_CHAR_TO_FULL_LENGTH` adds spaces.
    Ok(rows.pop().map(|mut row| row.text(0).trim_end().into()))
}
