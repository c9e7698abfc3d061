//! The journal's streams in Redis, and the flusher that moves them to the database.
//! `flusher` explains why that neither loses nor repeats a change.
//!
//! Users are spread over partitions, each with a stream. An entry has a line for each change:
//! `<user> <type>:<id> <action> <kind> <unix ms>`. `action` is 0 for off, 1 for on, and 2 for on with the
//! user's other kinds off. `kind` is its permanent place in the type: `1` to `9`, `A` to `Z`, `a` to `z`.
//!
//! Each partition records Redis's replication id. If that changes or a key is missing, no change is taken
//! until a flusher begins a new *epoch*, which outdates every user's hash.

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
pub use self::streams::{Limits, PRELUDE, Page, Streams};
pub use self::users::UserHash;
