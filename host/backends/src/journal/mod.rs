//! The journal's streams in Redis, and the flusher that moves them to the database.
//! `docs/explanation/architecture.md` explains why that neither loses nor repeats a change.

mod epochs;
mod flusher;
mod idle;
mod known_cursors;
mod metrics;
mod streams;
mod users;

pub use self::flusher::Flusher;
pub use self::known_cursors::KnownCursors;
pub use self::metrics::{METRICS, Metrics};
pub use self::streams::{Limits, LineParser, PRELUDE, Page, Streams};
pub use self::users::UserHash;
