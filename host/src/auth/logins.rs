//! Logins, which every host honours: in Redis, or in the database without it. Only a hash of each is
//! stored, so a copy of either lets nobody in.

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::cache::L2;
use crate::clock::unix_seconds;
use crate::db::setup::Setup;
use crate::db::{self, Database, Demand, Shield};
use crate::error::{Error, Result};
use crate::ids::UserId;
use crate::redis::Script;

static ADD: LazyLock<Script> = LazyLock::new(|| Script::new(&[include_str!("logins.lua")]));

const DEV: &str = "dev-";
/// One more ends the oldest.
const MAX_FOR_USER: usize = 20;

/// What a cookie holds: `<user>.<secret>`.
pub(crate) struct Login {
    pub(crate) user: UserId,
    secret: String,
}

impl Login {
    /// Whether it was given without a password. Its hash covers the mark.
    pub(crate) fn is_dev(&self) -> bool {
        self.secret.starts_with(DEV)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (user, secret) = text.split_once('.').filter(|(_, secret)| secret.len() <= 64)?;
        Some(Self { user: user.parse().ok()?, secret: secret.into() })
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.user, self.secret)
    }
}

pub(crate) struct Logins {
    database: Database,
    shield: Arc<Shield>,
    l2: Option<Arc<L2>>,
    /// Ties a login to this deployment. A switch ends them all, since the store that it leaves would
    /// miss every later logout.
    salt: String,
}

impl Logins {
    pub(crate) fn new(
        database: Database,
        shield: Arc<Shield>,
        l2: Option<Arc<L2>>,
        setup: &Setup,
    ) -> Self {
        Self { database, shield, l2, salt: format!("{}.{}", setup.deployment, setup.mode.switches) }
    }

    /// Also returns when it expires.
    pub(crate) async fn start(
        &self,
        user: UserId,
        seconds: u32,
        is_dev: bool,
    ) -> Result<(Login, i64)> {
        let secret =
            super::random_text().map_err(|_| Error::Busy("the system has no randomness"))?;
        let secret = if is_dev { format!("{DEV}{secret}") } else { secret };
        let (login, now) = (Login { user, secret }, unix_seconds());
        let (hash, until) = (self.hash(&login), now + i64::from(seconds));
        match &self.l2 {
            Some(l2) => {
                l2.redis.eval(&ADD, &[key(l2, user)], &(hash, now, until, MAX_FOR_USER)).await?
            }
            None => db::logins::add(&self.database, user, &hash, now..until, MAX_FOR_USER).await?,
        }
        Ok((login, until))
    }

    pub(crate) async fn holds(&self, login: &Login) -> Result<bool> {
        let hash = self.hash(login);
        let until: Option<i64> = match &self.l2 {
            Some(l2) => {
                l2.redis.query(&key(l2, login.user), command("ZSCORE", l2, login, &hash)).await?
            }
            None => db::logins::expiry(&mut *self.shield.pass(Demand::Cold).await?, &hash).await?,
        };
        Ok(until.is_some_and(|until| unix_seconds() < until))
    }

    pub(crate) async fn end(&self, login: &Login) -> Result<()> {
        let hash = self.hash(login);
        match &self.l2 {
            Some(l2) => {
                l2.redis.query(&key(l2, login.user), command("ZREM", l2, login, &hash)).await
            }
            None => db::logins::remove(&self.database, &hash).await,
        }
    }

    fn hash(&self, login: &Login) -> String {
        let hash = super::sha256(format!("{}.{login}", self.salt).as_bytes());
        hash.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

fn key(l2: &L2, user: UserId) -> String {
    l2.keys.of("logins", user.get())
}

fn command(name: &str, l2: &L2, login: &Login, hash: &str) -> redis::Cmd {
    redis::cmd(name).arg((key(l2, login.user), hash)).clone()
}
