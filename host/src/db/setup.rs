//! The one row that every host of a deployment must agree with.

use std::fmt;

use itertools::Itertools;

use super::{Database, Session, retry};
use crate::error::{Error, Result};

pub(crate) const PARTITIONS: usize = 16;

/// How likes reach the database, and through which Redis. Hosts that differed in either would
/// corrupt each other's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mode {
    pub(crate) journal: bool,
    /// The Redis set-up's name, a space and the key prefix; empty without Redis.
    pub(crate) redis: String,
    /// How often the mode has been recorded anew. It shuts out hosts from before a switch, even one
    /// between two Redis set-ups of the same name.
    pub(crate) switches: i64,
}

impl Mode {
    pub(crate) fn ack(&self) -> &'static str {
        if self.journal { "journal" } else { "database" }
    }

    /// The Redis set-up's name and the key prefix.
    pub(crate) fn redis(&self) -> Option<(&str, &str)> {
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
pub(crate) enum Adoption {
    None = 0,
    Begun = 1,
    Done = 2,
}

#[derive(Clone)]
pub(crate) struct Setup {
    /// Marks what this deployment keeps in Redis.
    pub(crate) deployment: i64,
    /// The detectors' secret seed.
    pub(crate) seed: u64,
    pub(crate) partitions: usize,
    pub(crate) mode: Mode,
    /// A switch to another mode is under way, so the journal takes no more likes.
    pub(crate) draining: bool,
    pub(crate) adoption: Adoption,
}

impl Setup {
    /// A set-up for a new deployment.
    pub(crate) fn generate(mode: Mode) -> Result<Self, getrandom::Error> {
        Ok(Self {
            deployment: (getrandom::u64()? >> 1) as i64,
            seed: getrandom::u64()?,
            partitions: PARTITIONS,
            mode,
            draining: false,
            adoption: Adoption::None,
        })
    }

    /// Whether a command's settings, which know nothing of switches, are the recorded ones.
    pub(crate) fn expect_settings(&self, mode: Mode) -> Result<()> {
        self.expect(&Mode { switches: self.mode.switches, ..mode })
    }

    pub(crate) fn expect(&self, mode: &Mode) -> Result<()> {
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

pub(crate) async fn read(session: &mut Session) -> Result<Option<Setup>> {
    select(session, "").await
}

/// Records `new` unless there is a set-up already. Returns the one that holds.
pub(crate) async fn create(database: &Database, new: &Setup) -> Result<Setup> {
    retry(|| async {
        let mut tx = database.begin().await?;
        if let Some(setup) = read(&mut tx).await? {
            tx.rollback().await?;
            return Ok(setup);
        }
        let Setup { deployment, seed, partitions, mode, adoption, .. } = new;
        let adoption = *adoption as i64;
        let values =
            format!("1, {deployment}, {}, {partitions}, ?, ?, 0, 0, {adoption}", *seed as i64);
        let sql = format!("INSERT INTO thumbup_setup VALUES ({values})");
        tx.run(&sql, &[mode.ack(), &mode.redis]).await?;
        let cursors = (0..*partitions).map(|id| format!("({id})")).join(",");
        tx.execute(&format!("INSERT INTO thumbup_cursor (id) VALUES {cursors}")).await?;
        tx.execute("INSERT INTO thumbup_pulse VALUES (1, 0)").await?;
        tx.commit().await?;
        Ok(new.clone())
    })
    .await
}

/// Changes the row once every write in `mode` has ended, unless the mode is no longer that.
pub(crate) async fn update(
    database: &Database,
    mode: &Mode,
    change: impl Fn(&mut Setup),
) -> Result<()> {
    retry(|| async {
        let mut tx = database.begin().await?;
        let lock = tx.dialect().for_update();
        let mut setup = expect(&mut tx, mode, lock).await?;
        change(&mut setup);
        if setup.mode.switches != mode.switches {
            super::cursors::skip_all(&mut tx).await?;
        }
        let Setup { draining, adoption, mode, .. } = setup;
        let (switches, adopted) = (mode.switches, adoption as i64);
        let sql = format!(
            "UPDATE thumbup_setup SET ack = ?, redisName = ?, draining = {draining}, \
             switches = {switches}, adopted = {adopted}"
        );
        tx.run(&sql, &[mode.ack(), &mode.redis]).await?;
        tx.commit().await
    })
    .await
}

/// Refuses a transaction in another mode, and keeps the mode from changing until it ends.
pub(crate) async fn guard(tx: &mut Session, mode: &Mode) -> Result<Setup> {
    expect(tx, mode, tx.dialect().pick(" LOCK IN SHARE MODE", "")).await
}

async fn expect(tx: &mut Session, mode: &Mode, lock: &str) -> Result<Setup> {
    let setup = select(tx, lock).await?.ok_or(Error::database("thumbup_setup is empty"))?;
    setup.expect(mode)?;
    Ok(setup)
}

async fn select(session: &mut Session, lock: &str) -> Result<Option<Setup>> {
    let columns = "deployment, seed, partitionCount, ack, redisName, draining, switches, adopted";
    let sql = format!("SELECT {columns} FROM thumbup_setup WHERE id = 1{lock}");
    let Some(mut row) = session.rows(&sql).await?.pop() else { return Ok(None) };
    Ok(Some(Setup {
        deployment: row.integer(0)?,
        seed: row.integer(1)? as u64,
        partitions: row.integer(2)? as usize,
        mode: Mode {
            journal: row.text(3) == "journal",
            redis: row.text(4),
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
