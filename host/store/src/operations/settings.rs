//! The rows of `thumbup_setting`: what hosts read once, as they start.

use crate::connection::Session;
use crate::error::Result;
use crate::names::UserIds;
use crate::store::{Store, retry};
use crate::tables::setup::{self, Mode};

#[derive(Default)]
pub struct Settings {
    pub user_ids: UserIds,
    /// Goes into the hash of each login.
    pub login_salt: String,
    /// Signs cookies and guests' tokens. The first host makes it.
    pub signing_key: Option<String>,
    /// The signing keys of the databases whose guests have been imported.
    pub guest_keys: Vec<String>,
}

impl Store {
    pub async fn settings(&self) -> Result<Settings> {
        select(&mut self.reader().await?).await
    }

    /// Returns the key that holds, which is `new` unless there was one.
    pub async fn create_signing_key(&self, mode: &Mode, new: &str) -> Result<String> {
        retry(|| async {
            let mut tx = self.begin().await?;
            // Hosts that start together take turns.
            setup::exclude_writers(&mut tx, mode).await?;
            let key = select(&mut tx).await?.signing_key.unwrap_or_else(|| new.into());
            insert(tx, "signing_key", &key).await.map(|()| key)
        })
        .await
    }

    pub async fn add_guest_key(&self, key: &str) -> Result<()> {
        insert(self.begin().await?, "guest_key", key).await
    }

    /// Sets [`UserIds::Numeric`]. Returns false, and does not, if that could change who a user is.
    pub async fn make_user_ids_numeric(&self, dry_run: bool) -> Result<bool> {
        let any = "SELECT (SELECT 1 FROM thumb LIMIT 1), (SELECT 1 FROM thumbup_reaction LIMIT 1)";
        let found = self.reader().await?.rows(any).await?.remove(0);
        let is_unused = found.integer(0)? + found.integer(1)? == 0 && !self.has_hosts().await?;
        if is_unused && !dry_run {
            insert(self.begin().await?, "user_ids", "numeric").await?;
        }
        Ok(is_unused)
    }
}

async fn select(session: &mut Session) -> Result<Settings> {
    let mut settings = Settings::default();
    for mut row in session.rows("SELECT name, value FROM thumbup_setting").await? {
        match (row.text(0).as_str(), row.text(1)) {
            ("user_ids", rule) if rule == "numeric" => settings.user_ids = UserIds::Numeric,
            ("login_salt", salt) => settings.login_salt = salt,
            ("signing_key", key) => settings.signing_key = Some(key),
            ("guest_key", key) => settings.guest_keys.push(key),
            _ => {}
        }
    }
    Ok(settings)
}

async fn insert(mut tx: Session, name: &str, value: &str) -> Result<()> {
    let keep = (tx.dialect().on_conflict)("name, value", &["name"]);
    let sql = format!("INSERT INTO thumbup_setting VALUES (?, ?) {keep}");
    tx.run(&sql, vec![name.into(), value.into()]).await?;
    tx.commit().await
}
