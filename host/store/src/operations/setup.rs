//! The one row that every host of a deployment must agree with.

use std::fmt;

use itertools::Itertools;

use crate::connection::Session;
use crate::engine::Lock;
use crate::error::{Error, Result};
use crate::store::{Store, retry};
use crate::tables::{cursors, trend_log};

pub const PARTITIONS: usize = 16;
/// Goes before the recorded Redis. Every write checks that, so to a running host of another format
/// it is another mode, and the host stops writing. `switches` would do that too, but it also ends
/// every login and skips the journal.
pub(super) const FORMAT_MARK: &str = "(format 3; needs a newer thumbup) ";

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

    fn recorded_redis(&self) -> String {
        [FORMAT_MARK, &self.mode.redis].concat()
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
            trend_log::start(&mut tx).await?;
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
            change(&mut setup);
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

async fn select(session: &mut Session, lock: Option<Lock>) -> Result<Option<Setup>> {
    Ok(select_marked(session, lock).await?.map(|mut setup| {
        setup.mode.redis = setup.mode.redis.trim_start_matches(FORMAT_MARK).into();
        setup
    }))
}

/// The row as it is stored, with the mark of its format.
pub(super) async fn select_marked(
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
