//! One module for each engine.
//!
//! Each has its migrations, `1.sql` to `3.sql`, which make the tables below. On Vitess the operator applies
//! `deploy/vitess` instead.
//!
//! # The tables
//!
//! `user`, `blog` and `thumb` are the Java system's users, posts and likes. Their times are
//! in the server's zone on MySQL, and in UTC on SQLite.
//!
//! | Table, after `thumbup_` | Holds |
//! |---|---|
//! | `reaction` | Every reaction but a numbered user's like of a post |
//! | `target` | The number and the counts of each target other than a post |
//! | `hidden` | Banned users' reactions, kept apart so that no read has to leave them out |
//! | `restriction` | Bans, locks, and the sources of running merges |
//! | `type` | Each type, as JSON |
//! | `text_rule`, `hot` | Pins and bars; without Redis, the last hot list |
//! | `pending` | What commits have left for the sequencer |
//! | `removal` | Short-lived marks of users who took a reaction back |
//! | `log` | The change log, which every host follows |
//! | `job` | Purges, sweeps, erasures and invalidations |
//! | `event`, `sink` | The feed of events; each sink's position and lease |
//! | `trend_log`, `trend` | Changes that wait to be folded; the summaries for trending |
//! | `cursor`, `dead_letter` | How far the journal has been applied; its refused lines |
//! | `setup`, `migration` | What all hosts must agree on; the formats that have been reached |
//! | `counter`, `pulse` | Single numbers; the heartbeat that is compared with Redis's |
//! | `setting` | Signing keys, the salt of logins, and the rule for user ids |
//! | `login` | Logins, by the hash of their cookies |
//! | `text_author`, `deleted` | Posts' authors whose ids are no numbers; deleted posts' ids |
//! | `import` | Digests of the rows that have been imported |
//! | `change`, `presence` | On PostgreSQL: posts that other programs changed; when a host last ran |
//! | `barrier`, `fold`, `published` | On Vitess: each slot's stamp and its lock for folding; the sequencer's receipts |

mod certificate;
mod edit_log;
mod mysql;
mod portable;
mod postgres;
mod sqlite;

use anyhow::{bail, ensure};

pub use self::edit_log::EditLog;
use self::mysql::Mysql;
pub use self::mysql::is_changed_by_likes;
use self::postgres::Postgres;
use self::sqlite::Sqlite;
use crate::engine::{Engine, Location};

pub(crate) async fn at(
    location: Location<'_>,
    may_create: bool,
) -> anyhow::Result<Box<dyn Engine>> {
    let Location { url, ca, schema } = location;
    Ok(match url.split_once("://") {
        Some(("postgres" | "postgresql", _)) => Box::new(Postgres::new(location)?),
        Some(("sqlite" | "mysql", _)) if schema.is_some() => {
            bail!("--database-schema needs PostgreSQL")
        }
        Some(("sqlite", path)) => {
            ensure!(ca.is_none(), "--database-ca needs MySQL or PostgreSQL");
            Box::new(Sqlite::new(path, may_create)?)
        }
        Some(("mysql", _)) => Box::new(Mysql::new(url, ca).await?),
        _ => bail!("the database URL must start with sqlite://, mysql:// or postgres://"),
    })
}
