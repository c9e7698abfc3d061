//! Logins, which every host honours. They are in the database, so that no loss in Redis can undo a
//! logout. Only a hash of each is stored, so a copy lets nobody in.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use thumbup_backends::batcher::Batcher;
use thumbup_backends::clock::unix_seconds;
use thumbup_backends::error::{Error, Result};
use thumbup_store::{Mode, Settings, Store, User, UserId, login_owner};

use super::cookie::{Login, Signature, Signer};
use super::guests::GuestKey;
use super::secrets::{random_text, sha256};
use super::unsigned::UnsignedBudget;
use crate::tiers::load_limiter::{Demand, LimitedStore};

const MAX_LOOKUPS_PER_QUERY: usize = 256;
/// One more ends the oldest.
const MAX_FOR_USER: usize = 20;
const NO_USERS: &str = "the table `user` is empty, so --dev-login lets nobody in; add a row, such as \
                        INSERT INTO user (id, username) VALUES (1, 'user1')";

pub(crate) struct Logins {
    store: Store,
    loads: Arc<LimitedStore>,
    /// From a hash to when its login expires. Requests that wait together share a query.
    expiries: Batcher<String, Option<i64>>,
    salt: String,
    signer: Signer,
    pub(crate) guest_key: GuestKey,
    unsigned: UnsignedBudget,
}

impl Logins {
    pub(crate) async fn open(
        store: Store,
        loads: Arc<LimitedStore>,
        mode: &Mode,
        settings: &Settings,
    ) -> anyhow::Result<Arc<Self>> {
        let key = match settings.signing_key.clone() {
            Some(key) => key,
            None => (store.create_signing_key(mode, &random_text()?).await)
                .context("cannot store the key that signs login cookies")?,
        };
        let limited = loads.clone();
        let expiries = Batcher::spawn(MAX_LOOKUPS_PER_QUERY, move |hashes: Vec<String>| {
            let loads = limited.clone();
            async move {
                let found = loads.acquire(Demand::Hot).await?.login_expiries(&hashes).await?;
                Ok(hashes.iter().map(|hash| found.get(hash).copied()).collect())
            }
        });
        Ok(Arc::new(Self {
            store,
            loads,
            expiries,
            salt: settings.login_salt.clone(),
            signer: Signer::new(&key),
            guest_key: GuestKey::new(&key, &settings.guest_keys),
            unsigned: UnsignedBudget::new(),
        }))
    }

    /// Also returns when it expires.
    pub(crate) async fn start(
        &self,
        user: &User,
        seconds: u32,
        is_dev: bool,
    ) -> Result<(Login, i64)> {
        let login = self.signer.issue(user, is_dev);
        let login = login.map_err(|_| Error::Busy("the system has no randomness"))?;
        let now = unix_seconds();
        let (hash, until) = (self.hash(&login), now + i64::from(seconds));
        self.store.add_login(login_owner(user), &hash, now..until, MAX_FOR_USER).await?;
        Ok((login, until))
    }

    pub(crate) async fn holds(&self, login: &Login) -> Result<bool> {
        match self.signer.verify(login) {
            Signature::Forged => Ok(false),
            Signature::Valid => self.look_up(self.hash(login)).await,
            Signature::Unknown => {
                let hash = self.hash(login);
                let receipt = self.unsigned.charge(&hash, Instant::now())?;
                let holds = self.look_up(hash.clone()).await?;
                self.unsigned.settle(receipt, hash, holds);
                Ok(holds)
            }
        }
    }

    async fn look_up(&self, hash: String) -> Result<bool> {
        Ok(self.expiries.call(hash).await?.is_some_and(|until| unix_seconds() < until))
    }

    pub(crate) async fn end(&self, login: &Login) -> Result<()> {
        Ok(self.store.remove_login(&self.hash(login)).await?)
    }

    /// From the Java system's table.
    pub(crate) async fn username(&self, user: UserId) -> Result<Option<String>> {
        Ok(self.loads.acquire(Demand::Cold).await?.username(user).await?)
    }

    /// Says why a login without a password lets nobody in, if that is so.
    pub(crate) async fn hint_without_users(&self) -> Result<Option<&'static str>> {
        let store = self.loads.acquire(Demand::Cold).await?;
        Ok((!store.has_users().await?).then_some(NO_USERS))
    }

    fn hash(&self, login: &Login) -> String {
        hex::encode(sha256(format!("{}.{login}", self.salt).as_bytes()))
    }
}
