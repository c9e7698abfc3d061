//! The one row that every host of a deployment must agree with.

use std::fmt;

use super::sharded::barrier;
use crate::connection::Session;
use crate::engine::Lock;
use crate::error::{Error, Result};

pub const PARTITIONS: usize = 16;
/// Goes before the recorded Redis. Every write checks that, so to a running host of another format
/// it is another mode, and the host stops writing. `switches` would do that too, but it also skips
/// the journal.
pub(crate) const FORMAT_MARK: &str = "(format 3; needs a newer thumbup) ";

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

    pub(crate) fn recorded_redis(&self) -> String {
        [FORMAT_MARK, &self.redis].concat()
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
        })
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

/// Refuses a transaction in another mode, and keeps the mode from changing until it ends.
pub(crate) async fn guard(tx: &mut Session, mode: &Mode) -> Result<Setup> {
    expect(tx, mode, Some(Lock::Shared)).await
}

/// Waits for every write that is under way, and holds up the others until the transaction ends.
pub(crate) async fn exclude_writers(tx: &mut Session, mode: &Mode) -> Result<Setup> {
    let setup = expect(tx, mode, Some(Lock::Exclusive)).await?;
    if tx.shards().is_some() {
        barrier::raise(tx).await?;
    }
    Ok(setup)
}

pub(crate) async fn expect(tx: &mut Session, mode: &Mode, lock: Option<Lock>) -> Result<Setup> {
    let setup = select(tx, lock).await?.ok_or(Error::schema("thumbup_setup is empty"))?;
    setup.expect(mode)?;
    Ok(setup)
}

pub(crate) async fn select(session: &mut Session, lock: Option<Lock>) -> Result<Option<Setup>> {
    Ok(select_marked(session, lock).await?.map(|mut setup| {
        setup.mode.redis = setup.mode.redis.trim_start_matches(FORMAT_MARK).into();
        setup
    }))
}

/// The row as it is stored, with the mark of its format.
pub(crate) async fn select_marked(
    session: &mut Session,
    lock: Option<Lock>,
) -> Result<Option<Setup>> {
    let columns = "deployment, seed, partitionCount, ack, redisName, draining, switches, adopted";
    let sql = format!("SELECT {columns} FROM thumbup_setup WHERE id = 1");
    let sql = lock.map(|lock| (session.dialect().lock_setup)(&sql, lock)).unwrap_or(sql);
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
