//! One module for each engine.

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
