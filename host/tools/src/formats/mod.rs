//! Reads the keys out of logs: one thread parses, and the caller gets them in batches.

mod access;
mod batch;
mod condition;
mod csv;
mod fields;
mod format;
mod header;
mod input;
mod jsonl;
mod monitor;
mod observer;
mod options;
mod parser;
mod query;
pub mod records;
mod sender;
mod skipped;
mod source;
#[cfg(test)]
mod tests;
mod unpack;

pub(crate) use self::access::Requests;
pub(crate) use self::batch::{Batch, Event, Sink};
pub(crate) use self::format::Format;
pub(crate) use self::monitor::{Call, Scripts, machine};
pub(crate) use self::options::Needs;
pub(crate) use self::source::{Outcome, Source, Step};
