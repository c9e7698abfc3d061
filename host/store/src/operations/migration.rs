//! The database's part in a migration from an earlier format. No other operation knows of those.
//!
//! The mark before the set-up's Redis says how far it has come, so each step can be run again.

use std::collections::HashSet;

use anyhow::bail;
use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::schema::migrate;
use crate::store::{MAX_LIST, Store, retry};
use crate::tables::setup::{self, FORMAT_MARK, Mode, Setup};
use crate::tables::{trend_log, types};
use crate::types::Readers;

/// Format 1 has no mark.
const FORMAT_2_MARK: &str = "(upgraded; needs a newer thumbup) ";
/// No host of any format writes under this one.
const FENCE_MARK: &str = "(migrating to format 3; needs a newer thumbup) ";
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

    /// Whether a running host leaves any sign in the database.
    pub fn shows_hosts(&self) -> bool {
        !self.mark.is_empty() || self.setup.mode.journal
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
            migrate::prepare(self).await?;
            let rehearsal = "INSERT INTO thumbup_migration SELECT 0 FROM thumbup_pulse WHERE 1 = 0";
            anyhow::Ok(self.write(rehearsal, Vec::new()).await?)
        };
        prepared.await.map_err(|error| migrate::explain(self, error))
    }

    /// Waits for the writes that are under way, and has every later one refused.
    pub async fn fence(&self, earlier: &Earlier) -> Result<()> {
        self.change_mark(earlier, FENCE_MARK, &earlier.setup.mode).await
    }

    /// The numbers of the targets that were deleted. Lines of an earlier journal that have one are void.
    pub async fn retired_numbers(&self) -> Result<HashSet<i64>> {
        let session = &mut self.reader().await?;
        session.be_patient();
        if !migrate::has_retired(session).await? {
            return Ok(HashSet::new());
        }
        session
            .rows("SELECT id FROM thumbup_retired")
            .await?
            .iter()
            .map(|row| row.integer(0))
            .collect()
    }

    /// Stores logins that Redis held: each a hash, with the user's number and the time of expiry.
    pub async fn add_earlier_logins(
        &self,
        fenced: &Earlier,
        logins: &[(String, i64, i64)],
    ) -> Result<()> {
        for logins in logins.chunks(MAX_LIST) {
            let rows =
                logins.iter().map(|(_, user, until)| format!("(?,{user},{until})")).join(",");
            retry(|| async {
                let mut tx = self.begin().await?;
                // Once the migration has ended, a logout may have removed any of them.
                setup::guard(&mut tx, &fenced.marked_mode()).await?;
                let keep = (tx.dialect().on_conflict)("hash", &["expires"]);
                let hashes = logins.iter().map(|(hash, ..)| hash.as_str().into()).collect();
                tx.run(&format!("INSERT INTO thumbup_login VALUES {rows} {keep}"), hashes).await?;
                tx.commit().await
            })
            .await?;
        }
        Ok(())
    }

    /// Lets hosts of the present format serve, with a journal or without. The earlier one must have
    /// been drained.
    pub async fn finish_migration(&self, fenced: &Earlier, journal: bool) -> Result<()> {
        self.engine().secure_earlier_files().await?;
        self.change_mark(fenced, FORMAT_MARK, &Mode { journal, ..fenced.setup.mode.clone() })
            .await?;
        migrate::drop_retired(self).await
    }

    async fn change_mark(&self, from: &Earlier, mark: &str, mode: &Mode) -> Result<()> {
        let redis = [mark, &from.setup.mode.redis].concat();
        let draining = u8::from(mark == FENCE_MARK);
        retry(|| async {
            let mut tx = self.begin().await?;
            setup::exclude_writers(&mut tx, &from.marked_mode()).await?;
            if from.mark.is_empty() {
                trend_log::start(&mut tx).await?;
            }
            if mark == FORMAT_MARK {
                add_listed(&mut tx).await?;
            }
            let sql =
                format!("UPDATE thumbup_setup SET redisName = ?, draining = {draining}, ack = ?");
            tx.run(&sql, vec![redis.as_str().into(), mode.ack().into()]).await?;
            tx.commit().await
        })
        .await
    }
}

/// Earlier formats have no `listed`, which reads as false. Only `post` stays open.
async fn add_listed(tx: &mut Session) -> Result<()> {
    let sql = "UPDATE thumbup_type SET definition = REPLACE(definition, ?, ?) WHERE name = 'post'";
    tx.run(sql, vec![r#""places":"#.into(), r#""listed":true,"places":"#.into()]).await?;
    for it in types::select(tx, &[]).await? {
        if !it.definition.listed && it.definition.read != Readers::Key {
            tracing::warn!(
                "the type {0} is now unlisted, so its trending needs the API key; to open it, \
                 send {{\"listed\": true}} to PUT /v1/types/{0}",
                it.name
            );
        }
    }
    Ok(())
}
