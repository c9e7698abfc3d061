//! From PostgreSQL's SQLSTATE to whose fault an error is.

use std::io;

use itertools::Itertools;
use tokio_postgres::error::Severity;

use super::tls;
use crate::error::{Error, Fault, Refusal};

const GENERATED_KEYS: [&str; 5] = [
    "thumb_pkey",
    "thumbup_reaction_pkey",
    "thumbup_trend_log_pkey",
    "thumbup_pending_pkey",
    "thumbup_removal_pkey",
];

/// Whether the connection can be used again.
pub(super) fn is_survivable(error: &tokio_postgres::Error) -> bool {
    error.as_db_error().is_some_and(|it| it.parsed_severity() == Some(Severity::Error))
}

pub(super) fn of_socket(error: &io::Error) -> Error {
    match error.get_ref().and_then(|it| tls::advice(it.downcast_ref()?)) {
        Some(advice) => Error::database(format!("{error}: {advice}")),
        None => Error::database(error),
    }
}

/// One error for several named attempts to connect. It is lasting if any of them is.
pub(super) fn join(mut failures: Vec<(&str, Error)>) -> Error {
    if failures.iter().map(|(_, error)| error.to_string()).all_equal() {
        return failures.pop().expect("at least one attempt").1;
    }
    let mut causes = failures.iter().map(|(name, error)| match error {
        Error::Database(cause) | Error::Lasting(_, cause) => format!("{name}: {cause}"),
        other => format!("{name}: {other}"),
    });
    let cause = causes.join("; ").into();
    match failures.iter().find(|(_, error)| matches!(error, Error::Lasting(..))) {
        Some((_, Error::Lasting(fault, _))) => Error::Lasting(*fault, cause),
        _ => Error::Database(cause),
    }
}

pub(super) fn convert(error: &tokio_postgres::Error) -> Error {
    let Some(server) = error.as_db_error() else {
        return Error::database(
            anyhow::Chain::new(error).map(ToString::to_string).dedup().join(": "),
        );
    };
    // Without the detail, which quotes the row and so a user's id.
    let (cause, code) = (server.message().into(), server.code().code());
    match (code, code.get(..2).unwrap_or_default()) {
        ("40001" | "40P01", _) => Error::Conflict(cause),
        ("55P03", _) => Error::Locked(cause),
        // From `thumbup_write`.
        ("TU001", _) => Error::Refused(Refusal::Skipped, cause),
        // A trigger may raise any code.
        _ if server.routine() == Some("exec_stmt_raise") => {
            Error::Refused(Refusal::Constraint, cause)
        }
        ("25006", _) => Error::Lasting(Fault::ReadOnly, cause),
        ("42501", _) | (_, "28") => Error::Lasting(Fault::Rights, cause),
        // The disk, a sequence at its end, and a provider's quota.
        ("53100" | "2200H" | "53400", _) => Error::Lasting(Fault::Full, cause),
        ("XX001" | "XX002", _) => Error::Lasting(Fault::Damaged, cause),
        // A column that a like does not fill. In another table, a trigger has failed for this like.
        ("23502", _) if matches!(server.table(), Some("thumb" | "thumbup_reaction")) => {
            Error::Lasting(Fault::Schema, cause)
        }
        (_, "42" | "3F") => Error::Lasting(Fault::Schema, cause),
        ("23505", _) if GENERATED_KEYS.contains(&server.constraint().unwrap_or_default()) => {
            let advice = "the table's sequence is behind its ids, so move it on with setval";
            Error::Lasting(Fault::Schema, format!("{cause}; {advice}").into())
        }
        ("23505", _) => Error::Refused(Refusal::Duplicate, cause),
        // The others come from triggers.
        (_, "23" | "21" | "27" | "2F" | "P0") => Error::Refused(Refusal::Constraint, cause),
        // Rust's text is valid UTF-8, so no other character is the cause.
        ("22021", _) => Error::Refused(Refusal::Nul, cause),
        (_, "22") => Error::Refused(Refusal::Value, cause),
        _ => Error::Database(cause),
    }
}
