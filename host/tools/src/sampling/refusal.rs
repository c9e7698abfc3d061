//! Why a Redis cannot be watched, and what to do about it.

use anyhow::anyhow;
use redis::{ErrorKind, RedisError};
use thumbup_redis::Endpoint;

pub(super) const MONITOR_ADVICE: &str =
    "--monitor works too, in short samples if the server is busy";

pub(super) const NO_ANSWER: &str = "Redis does not answer within --timeout";
const IN_SCRIPT: &str = "Redis is busy with a script";

pub(super) struct Failure {
    pub(super) error: anyhow::Error,
    /// Trying again will not help.
    pub(super) is_permanent: bool,
}

impl Failure {
    /// `None` if the server was silent or said that it is busy, which a long command would explain.
    pub(super) fn cause_unless_blocked(cause: &str) -> Option<String> {
        (![NO_ANSWER, IN_SCRIPT].contains(&cause)).then(|| cause.into())
    }

    pub(super) fn permanent(cause: String) -> Self {
        Self { error: anyhow!(cause), is_permanent: true }
    }

    pub(super) fn transient(cause: &str) -> Self {
        Self { error: anyhow!("{cause}"), is_permanent: false }
    }
}

/// `command` is named as an ACL rule names it.
pub(super) fn explain(endpoint: &Endpoint, command: &str, error: RedisError) -> Failure {
    let (user, name) = (endpoint.user(), command.to_uppercase().replace('|', " "));
    let is_unknown = error.detail().is_some_and(|detail| detail.starts_with("unknown command"));
    Failure::permanent(match error.code() {
        Some("NOPERM") => {
            format!(
                "the user {user} may not run {name}; grant it with: ACL SETUSER {user} +{command}"
            )
        }
        Some("NOAUTH") => "Redis needs a password: redis://user:password@host".into(),
        _ if error.kind() == ErrorKind::AuthenticationFailed => {
            // A server that is full or loading answers AUTH with an error too.
            return Failure::transient(&format!("Redis refused the password of the user {user}"));
        }
        _ if is_unknown && command == "hotkeys" => {
            format!("this server has no HOTKEYS, which came with Redis 8.6; {MONITOR_ADVICE}")
        }
        _ if is_unknown => format!("this server has {name} turned off"),
        _ if error.detail().is_some_and(|it| it.contains("max number of clients")) => {
            return Failure::transient("Redis has reached maxclients");
        }
        _ if error.is_timeout() => return Failure::transient(NO_ANSWER),
        Some("BUSY") => return Failure::transient(IN_SCRIPT),
        Some("ERR") => format!("{name} failed: {}", error.detail().unwrap_or_default()),
        _ => return Failure::transient(&format!("cannot reach Redis: {error}")),
    })
}
