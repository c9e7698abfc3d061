//! Reaching any Redis. Internal: its API changes with any release.
//!
//! It has URLs, TLS, Sentinel and Cluster, one shared connection with deadlines, and which arguments
//! of a command are keys. It uses no other ThumbUp crate, and knows nothing of likes or of the keys
//! that the server keeps.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

mod client;
mod commands;
mod connect;
mod dial;
mod error;
mod nodes;
pub mod pem;
mod probe;
mod slot;
mod subscribe;
mod tls;
mod tracking;
mod url;

pub use self::client::{Redis, Script};
pub use self::commands::{Command, Use};
pub use self::connect::Endpoint;
pub use self::dial::{Dialer, Stream, tune};
pub use self::error::{Error, Result};
pub use self::nodes::Primaries;
pub use self::pem::TlsFiles;
pub use self::slot::{SLOTS, slot};
pub use self::tls::is_about_certificate;
pub use self::tracking::Invalidation;
pub use self::url::{Address, RedisUrl};
