//! Why a back end could not do its part. "Absent" is a value, never one of these.

use std::sync::Arc;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Cheap to clone, because one failure answers a whole batch of requests.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("database: {0}")]
    Database(Arc<str>),
    /// The transaction lost a race and was rolled back. It is safe to run again.
    #[error("database: {0}")]
    Conflict(Arc<str>),
    #[error("Redis: {0}")]
    Redis(Arc<str>),
    /// A partition's journal waits for a new epoch. The script did nothing.
    #[error("the journal is recovering from a change of Redis")]
    Epoch,
    /// A bound was reached. Holds what is full or slow.
    #[error("{0}")]
    Busy(&'static str),
    /// The caller, or callers like it, ask too often.
    #[error("{0}")]
    Limited(&'static str),
    /// This host is configured differently from what the database records.
    #[error("{0}")]
    Setup(Arc<str>),
}

impl Error {
    /// For a client. The whole cause can name addresses and tables, and goes only to the log.
    pub(crate) fn summary(&self) -> &'static str {
        match self {
            Self::Database(_) | Self::Conflict(_) => "the database is unavailable",
            Self::Redis(cause) if cause.contains("OOM") => "Redis is out of memory",
            Self::Redis(_) | Self::Epoch => "Redis is unavailable",
            Self::Setup(_) => "this host is configured differently from its database",
            Self::Busy(what) | Self::Limited(what) => what,
        }
    }

    pub(crate) fn database(cause: impl ToString) -> Self {
        Self::Database(cause.to_string().into())
    }

    pub(crate) fn redis(cause: impl ToString) -> Self {
        Self::Redis(cause.to_string().into())
    }
}
