//! The one row that every host of a deployment must agree with.

use std::fmt;

use itertools::Itertools;

use crate::connection::Session;
use crate::engine::Lock;
use crate::error::{Error, Result};
use crate::schema::migrate;
use crate::store::{Store, retry};
use crate::tables::{cursors, trend_log};

pub const PARTITIONS: usize = 16;
/// Goes before the recorded Redis once the database is upgraded. To a running host of release 0.1.0
/// that is another mode, so it stops writing. `switches` would do that too, but it also ends every
/// login and skips the journal.
const FENCE: &str = "(upgraded; needs a newer thumbup) ";

/// How likes reach the database, and through which Redis. Hosts that differed in either would
/// corrupt each other's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mode {
    pub journal: bool,
    /// The Redis set-up's name, a space and the key prefix; empty without Redis.
    pub redis: String,
    /// How often the mode has been recorded anew. It shuts out hosts from before a switch, even one
    /// between two Redis set-ups of the same name.
    pub switches: i64,
}

impl Mode {
    pub fn ack(&self) -> &'static str {
        if self.journal { "journal" } else { "database" }
    }

    /// The Redis set-up's name and the key prefix.
    pub fn redis(&self) -> Option<(&str, &str)> {
        self.redis.rsplit_once(' ')
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--ack {}", self.ack())?;
        match self.redis() {
            Some((name, prefix)) => write!(f, " with the Redis {name:?} and the prefix {prefix:?}"),
            None => f.write_str(" without Redis"),
        }
    }
}

/// How far the import of the Java system's likes has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adoption {
    None = 0,
    Begun = 1,
    Done = 2,
}

#[derive(Clone)]
pub struct Setup {
    /// Marks what this deployment keeps in Redis.
    pub deployment: i64,
    /// The detectors' secret seed.
    pub seed: u64,
    pub partitions: usize,
    pub mode: Mode,
    /// A switch to another mode is under way, so the journal takes no more likes.
    pub draining: bool,
    pub adoption: Adoption,
    /// The formats of version 2 are in use, and hosts that do not know them are fenced off.
    pub upgraded: bool,
}

impl Setup {
    /// A set-up for a new deployment.
    pub fn generate(mode: Mode) -> Result<Self, getrandom::Error> {
        Ok(Self {
            deployment: (getrandom::u64()? >> 1) as i64,
            seed: getrandom::u64()?,
            partitions: PARTITIONS,
            mode,
            draining: false,
            adoption: Adoption::None,
            upgraded: true,
        })
    }

    fn recorded_redis(&self) -> String {
        [if self.upgraded { FENCE } else { "" }, &self.mode.redis].concat()
    }

    /// Whether a command's settings, which know nothing of switches, are the recorded ones.
    pub fn expect_settings(&self, mode: Mode) -> Result<()> {
        self.expect(&Mode { switches: self.mode.switches, ..mode })
    }

    pub fn expect(&self, mode: &Mode) -> Result<()> {
        if self.mode == *mode {
            return Ok(());
        }
        if self.mode.switches != mode.switches {
            let message = format!("the database has been switched to {}; restart", self.mode);
            return Err(Error::Setup(message.into()));
        }
        let recorded = &self.mode;
        let advice = "match it, or change the record with `thumbup switch`";
        let message = format!("the database records {recorded}, not {mode}; {advice}");
        Err(Error::Setup(message.into()))
    }
}

impl Store {
    /// The set-up, if a host has ever started on this database.
    pub async fn setup(&self) -> anyhow::Result<Option<Setup>> {
        let mut session = self.reader().await?;
        let latest = session.dialect().catalog.migrations.len();
        match migrate::version(&mut session).await? {
            0 => Ok(None),
            version if version <= latest => Ok(select(&mut session, None).await?),
            version => anyhow::bail!(
                "the tables are at version {version}; use the release that serves them"
            ),
        }
    }

    /// The set-up, unless it has another mode.
    pub async fn expect_mode(&self, mode: &Mode) -> Result<Setup> {
        expect(&mut self.reader().await?, mode, None).await
    }

    /// Records `new` unless there is a set-up already. Returns the one that holds.
    pub async fn create_setup(&self, new: &Setup) -> Result<Setup> {
        retry(|| async {
            let mut tx = self.begin().await?;
            if let Some(setup) = select(&mut tx, None).await? {
                tx.rollback().await?;
                return Ok(setup);
            }
            let Setup { deployment, seed, partitions, mode, adoption, .. } = new;
            let adoption = *adoption as i64;
            let values =
                format!("1, {deployment}, {}, {partitions}, ?, ?, 0, 0, {adoption}", *seed as i64);
            let sql = format!("INSERT INTO thumbup_setup VALUES ({values})");
            tx.run(&sql, vec![mode.ack().into(), new.recorded_redis().as_str().into()]).await?;
            let cursors = (0..*partitions).map(|id| format!("({id})")).join(",");
            tx.execute(&format!("INSERT INTO thumbup_cursor (id) VALUES {cursors}")).await?;
            tx.execute("INSERT INTO thumbup_pulse VALUES (1, 0)").await?;
            if new.upgraded {
                trend_log::start(&mut tx).await?;
            }
            tx.commit().await?;
            self.expect_mode(mode).await
        })
        .await
    }

    /// Changes the row once every write in `mode` has ended, unless the mode is no longer that.
    pub async fn update_setup(&self, mode: &Mode, change: impl Fn(&mut Setup)) -> Result<()> {
        retry(|| async {
            let mut tx = self.begin().await?;
            let mut setup = exclude_writers(&mut tx, mode).await?;
            let was_upgraded = setup.upgraded;
            change(&mut setup);
            if setup.upgraded && !was_upgraded {
                trend_log::start(&mut tx).await?;
            }
            if setup.mode.switches != mode.switches {
                cursors::skip_all(&mut tx).await?;
            }
            let redis = setup.recorded_redis();
            let Setup { draining, adoption, mode, .. } = setup;
            let (switches, adopted, draining) =
                (mode.switches, adoption as i64, i64::from(draining));
            let sql = format!(
                "UPDATE thumbup_setup SET ack = ?, redisName = ?, draining = {draining}, \
                 switches = {switches}, adopted = {adopted}"
            );
            tx.run(&sql, vec![mode.ack().into(), redis.as_str().into()]).await?;
            tx.commit().await
        })
        .await
    }

    /// Adds the newest tables, and then fences off the hosts that do not know them. It is safe to run
    /// again.
    pub async fn upgrade(&self, mode: &Mode) -> anyhow::Result<()> {
        migrate::to_latest(self).await?;
        self.update_setup(mode, |setup| setup.upgraded = true).await?;
        Ok(self.expect_mode(mode).await.map(drop)?)
    }
}

/// Refuses a transaction in another mode, and keeps the mode from changing until it ends.
pub(super) async fn guard(tx: &mut Session, mode: &Mode) -> Result<Setup> {
    expect(tx, mode, Some(Lock::Shared)).await
}

/// Waits for every write that is under way, and holds up the others until the transaction ends.
pub(super) async fn exclude_writers(tx: &mut Session, mode: &Mode) -> Result<Setup> {
    expect(tx, mode, Some(Lock::Exclusive)).await
}

async fn expect(tx: &mut Session, mode: &Mode, lock: Option<Lock>) -> Result<Setup> {
    let setup = select(tx, lock).await?.ok_or(Error::schema("thumbup_setup is empty"))?;
    setup.expect(mode)?;
    Ok(setup)
}

pub(super) async fn select(session: &mut Session, lock: Option<Lock>) -> Result<Option<Setup>> {
    let columns = "deployment, seed, partitionCount, ack, redisName, draining, switches, adopted";
    let sql = format!("SELECT {columns} FROM thumbup_setup WHERE id = 1");
    let sql = lock.map(|lock| (session.dialect().lock_setup)(&sql, lock)).unwrap_or(sql);
    let Some(mut row) = session.rows(&sql).await?.pop() else { return Ok(None) };
    let redis = row.text(4);
    let upgraded = redis.starts_with(FENCE);
    if upgraded {
        session.note_upgraded();
    }
    Ok(Some(Setup {
        upgraded,
        deployment: row.integer(0)?,
        seed: row.integer(1)? as u64,
        partitions: row.integer(2)? as usize,
        mode: Mode {
            journal: row.text(3) == "journal",
            redis: redis.strip_prefix(FENCE).unwrap_or(&redis).into(),
            switches: row.integer(6)?,
        },
        draining: row.integer(5)? != 0,
        adoption: match row.integer(7)? {
            0 => Adoption::None,
            1 => Adoption::Begun,
            _ => Adoption::Done,
        },
    }))
}
