//! Commands that work on a whole deployment, in pages so that they can run beside live traffic.
//! Internal: its API changes with any release.
//!
//! It uses the store and Redis, and nothing of the server.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

pub mod adopt;
pub mod check;
mod counts;
pub mod export;
mod export_format;
pub mod import;
mod java;
mod journal;
mod report;
pub mod sinks;
pub mod switch;
pub mod upgrade;
mod users;
