//! SQLite.
//!
//! Several hosts on one machine can share a file, and take turns to write.

mod dialect;
mod driver;
mod presence;

pub(super) use self::driver::Sqlite;
