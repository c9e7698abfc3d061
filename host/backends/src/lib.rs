//! A deployment's database and Redis, as hosts and the admin commands both use them: connecting,
//! migrating, the cache in Redis, and flushing the journal. Internal: its API changes with any release.
//!
//! It reaches the database only through `thumbup-store`, and Redis only through `thumbup-redis`.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

pub mod batcher;
pub mod breaker;
pub mod clock;
pub mod deployment;
pub mod error;
pub mod invalidation;
pub mod journal;
pub mod key_names;
pub mod l2;
pub mod migration;
pub mod pulse;
pub mod request_id;
pub mod settings;
pub mod tasks;
pub mod throttled_warning;
