//! Why a request could not be served. "Absent" is a value, never one of these.

use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Cheap to clone, because one failure answers a whole batch of requests.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] thumbup_store::Error),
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
}

impl Error {
    /// For a client. The whole cause can name addresses and tables, and goes only to the log.
    pub fn summary(&self) -> &'static str {
        match self {
            Self::Store(error) => error.summary(),
            Self::Redis(cause) if cause.contains("OOM") => "Redis is out of memory",
            Self::Redis(_) | Self::Epoch => "Redis is unavailable",
            Self::Busy(what) | Self::Limited(what) => what,
        }
    }

    /// Whether the database refused the caller's own values.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Store(thumbup_store::Error::Refused(..)))
    }

    pub fn redis(cause: impl ToString) -> Self {
        Self::Redis(cause.to_string().into())
    }
}

impl From<thumbup_redis::Error> for Error {
    fn from(error: thumbup_redis::Error) -> Self {
        if error.code.as_deref() == Some("EPOCH") { Self::Epoch } else { Self::Redis(error.cause) }
    }
}

impl From<thumbup_cache::Error<Self>> for Error {
    fn from(error: thumbup_cache::Error<Self>) -> Self {
        match error {
            thumbup_cache::Error::Load(error) => Arc::unwrap_or_clone(error),
            _ => Self::Busy("a load was given up"),
        }
    }
}
