//! The database's part in a migration from an earlier format. No other operation knows of those.
//!
//! The mark before the set-up's Redis says how far it has come, so each step can be run again.

use anyhow::bail;

use super::setup::{self, FORMAT_MARK, Mode, Setup};
use crate::error::Result;
use crate::schema::migrate;
use crate::store::{Store, retry};
use crate::tables::trend_log;

/// Format 1 has no mark.
const FORMAT_2_MARK: &str = "(upgraded; needs a newer thumbup) ";
/// No host of any format writes under this one.
const FENCE_MARK: &str = "(migrating to format 3; needs a newer thumbup) ";
/// The scripts up to this format only add to the tables, so they can run beside earlier hosts.
const LAST_ADDITIVE_FORMAT: usize = 2;

pub enum Stage {
    /// No host has started on the database.
    Unused,
    Earlier(Earlier),
    Current(Setup),
}

/// A database whose migration has not begun, or not ended.
#[derive(Clone)]
pub struct Earlier {
    pub setup: Setup,
    mark: &'static str,
}

impl Earlier {
    /// Whether hosts of the earlier format have been stopped from writing.
    pub fn is_fenced(&self) -> bool {
        self.mark == FENCE_MARK
    }

    /// The mode in which operations pass the set-up's check at this stage, and at no other.
    pub fn marked_mode(&self) -> Mode {
        Mode { redis: [self.mark, &self.setup.mode.redis].concat(), ..self.setup.mode.clone() }
    }
}

impl Store {
    pub async fn stage(&self) -> anyhow::Result<Stage> {
        let session = &mut self.reader().await?;
        if migrate::format(session).await? == 0 {
            return Ok(Stage::Unused);
        }
        let Some(mut setup) = setup::select_marked(session, None).await? else {
            return Ok(Stage::Unused);
        };
        let marks = [FORMAT_MARK, FENCE_MARK, FORMAT_2_MARK];
        let mark = marks.into_iter().find(|it| setup.mode.redis.starts_with(it)).unwrap_or("");
        setup.mode.redis.drain(..mark.len());
        Ok(match mark {
            FORMAT_MARK => Stage::Current(setup),
            _ => Stage::Earlier(Earlier { setup, mark }),
        })
    }

    /// The set-up, if a host has ever started on this database. Refuses an earlier format.
    pub async fn setup(&self) -> anyhow::Result<Option<Setup>> {
        match self.stage().await? {
            Stage::Unused => Ok(None),
            Stage::Earlier(_) => bail!("the database has an earlier format; run `thumbup upgrade`"),
            Stage::Current(setup) => Ok(Some(setup)),
        }
    }

    /// Does all that earlier hosts do not notice, and tries the rights that the rest needs.
    pub async fn prepare_migration(&self) -> anyhow::Result<()> {
        let prepared = async {
            migrate::to_format(self, LAST_ADDITIVE_FORMAT).await?;
            let rehearsal = "INSERT INTO thumbup_migration SELECT 0 FROM thumbup_pulse WHERE 1 = 0";
            self.write(rehearsal, Vec::new()).await?;
            anyhow::Ok(self.check_writable().await?)
        };
        prepared.await.map_err(|error| migrate::explain(self, error))
    }

    /// Waits for the writes that are under way, and has every later one refused.
    pub async fn fence(&self, earlier: &Earlier) -> Result<()> {
        self.change_mark(earlier, FENCE_MARK).await
    }

    /// Lets hosts of the present format serve. The journal must have been drained.
    pub async fn finish_migration(&self, fenced: &Earlier) -> Result<()> {
        self.change_mark(fenced, FORMAT_MARK).await
    }

    async fn change_mark(&self, from: &Earlier, mark: &str) -> Result<()> {
        let redis = [mark, &from.setup.mode.redis].concat();
        let draining = u8::from(mark == FENCE_MARK);
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::exclude_writers(&mut tx, &from.marked_mode()).await?;
            if from.mark.is_empty() {
                trend_log::start(&mut tx).await?;
            }
            let sql = format!("UPDATE thumbup_setup SET redisName = ?, draining = {draining}");
            tx.run(&sql, vec![redis.as_str().into()]).await?;
            tx.commit().await
        })
        .await
    }
}
