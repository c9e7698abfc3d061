//! Why an operation failed, and whose fault that is. "Absent" is a value, never one of these.

use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Cheap to clone, because one failure answers a whole batch of requests.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The database did not answer, or failed in a way that passes.
    #[error("database: {0}")]
    Database(Arc<str>),
    /// The transaction lost a race and was rolled back. It is safe to run again.
    #[error("database: {0}")]
    Conflict(Arc<str>),
    /// Another transaction held a lock for too long.
    #[error("database: {0}")]
    Locked(Arc<str>),
    /// The database works, but does not accept these values.
    #[error("{summary}: {1}", summary = .0.summary())]
    Refused(Refusal, Arc<str>),
    /// The database fails in a way that only an operator can mend.
    #[error("{summary}: {1}", summary = .0.summary())]
    Lasting(Fault, Arc<str>),
    #[error("{}", self.summary())]
    Busy,
    /// The caller's mode differs from what the database records.
    #[error("{0}")]
    Setup(Arc<str>),
}

impl Error {
    /// For a client. The whole cause can name addresses and tables, and goes only to the log.
    pub fn summary(&self) -> &'static str {
        match self {
            Self::Database(_) | Self::Conflict(_) => "the database is unavailable",
            Self::Locked(_) => "another program holds a lock in the database",
            Self::Refused(refusal, _) => refusal.summary(),
            Self::Lasting(fault, _) => fault.summary(),
            Self::Busy => "every database connection is in use",
            Self::Setup(_) => "this host is configured differently from its database",
        }
    }

    pub(crate) fn database(cause: impl ToString) -> Self {
        Self::Database(cause.to_string().into())
    }

    /// The tables, or a value in them, are not what they should be.
    pub(crate) fn schema(cause: impl ToString) -> Self {
        Self::Lasting(Fault::Schema, cause.to_string().into())
    }
}

/// Why the database refused a caller's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Duplicate,
    Constraint,
    Value,
    /// A statement changed fewer rows than it named.
    Skipped,
    /// The text has U+0000.
    Nul,
    /// The type, as it is stored, does not have the kind.
    Undeclared,
    /// The user made the change before their erasure.
    Erased,
    Banned,
    /// By a moderator.
    TargetLocked,
    /// The user or the target is the source of a merge that runs.
    Merging,
}

impl Refusal {
    fn summary(self) -> &'static str {
        match self {
            Self::Duplicate => "a unique index in the database refuses this",
            Self::Constraint => {
                "a foreign key, other constraint or trigger in the database refuses this"
            }
            Self::Undeclared => "the database does not declare this type with this kind",
            Self::Skipped => "a trigger in the database passes over this",
            Self::Nul => "PostgreSQL cannot store text with the character NUL (U+0000)",
            Self::Banned => "the user is banned",
            Self::TargetLocked => "the target is locked",
            Self::Merging => "the user or the target is being merged with another",
            Self::Erased => "the user was erased while this was on its way",
            Self::Value => {
                "a column in the database cannot hold this value; it may be too long or too \
                 large, or have characters such as emoji that need utf8mb4"
            }
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal, "nothing was changed".into())
    }
}

/// What an operator has to mend. Until then a host is not ready, and a new one does not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Point `--database` at the primary.
    ReadOnly,
    /// Grant the right, or unlock the account.
    Rights,
    /// Put the table or column back. A column that is added to `thumb` needs a default.
    Schema,
    /// Make room, or widen `thumb.id` if its numbers have run out.
    Full,
    /// Set `binlog_format` to `ROW` or `MIXED`.
    StatementLog,
    /// Restore a backup.
    Damaged,
}

impl Fault {
    fn summary(self) -> &'static str {
        match self {
            Self::ReadOnly => "the database is read-only",
            Self::Rights => "this host's account in the database lacks a right, or is locked",
            Self::Schema => "a table or column in the database is missing or has changed",
            Self::Full => "the database is full",
            Self::StatementLog => "the database needs binlog_format ROW or MIXED, not STATEMENT",
            Self::Damaged => "the database is damaged",
        }
    }
}
