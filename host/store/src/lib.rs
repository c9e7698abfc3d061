//! ThumbUp's database, behind operations. Internal: its API changes with any release.
//!
//! Each method of [`Store`] is one whole operation, which owns its connection and its transaction.
//! No SQL, dialect or connection is visible from outside. It uses no other ThumbUp crate, and knows
//! nothing of Redis, HTTP or metrics.
//!
//! Imports point one way: `open` -> `engines` and `operations` -> `schema` and `tables` -> `store` ->
//! `connection` -> `engine`. The operations are written once. To add an engine, add a module to
//! `engines` with its driver, dialect and migrations, and name it in the conformance suite,
//! `tests/suite/store`.
//!
//! Text reaches a statement only as a bound parameter. Ids and other integers are written into it,
//! since a batch has any number of them.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

mod batch;
mod buckets;
mod connection;
mod engine;
mod engines;
mod error;
mod event;
mod heavy_users;
mod ids;
mod kinds;
mod model;
mod names;
mod open;
mod operations;
mod restrictions;
mod row;
mod schema;
mod shards;
mod store;
mod sweep;
mod tables;
mod types;

pub use self::buckets::TRENDING_WINDOW;
pub use self::connection::Permit;
pub use self::engine::{FORMAT, Location};
pub use self::engines::{EditLog, is_changed_by_likes};
pub use self::error::{Error, Fault, Refusal, Result};
pub use self::event::{Event, EventKind, Sequence};
pub use self::ids::{BadId, PostId, UserId};
pub use self::kinds::{Action, Counts, Kind, Kinds};
pub use self::model::{Change, Draft, Like, Page, Post, Presence, Reaction, Window, rfc3339};
pub use self::names::{BadName, POST, Target, User, UserIds, check_type_name};
pub use self::operations::audit::Tally;
pub use self::operations::commit::{Committed, Written};
pub use self::operations::erasure::{JobState, RecentErasures};
pub use self::operations::export::{Exported, Snapshot};
pub use self::operations::feed::{BadCursor, EventPage};
pub use self::operations::flush::{Entry, Flushed, JournalSlice};
pub use self::operations::hot::RuleRow;
pub use self::operations::import::{Fate, ImportRow, Importer, LOOKAHEAD, Manner, PostRecord};
pub use self::operations::jobs::{Job, Purge, Task};
pub use self::operations::journal::{Incident, Reserved, ReservedEpoch};
pub use self::operations::log::Backlog;
pub use self::operations::logins::login_owner;
pub use self::operations::migration::{Earlier, Stage};
pub use self::operations::objections::Objection;
pub use self::operations::post_ids::Among;
pub use self::operations::posts::Saved;
pub use self::operations::reaction_pages::Bookmark;
pub use self::operations::read::{About, Answer, Extent, MAX_WHOLE, Own, Question};
pub use self::operations::sanctions::Party;
pub use self::operations::settings::Settings;
pub use self::operations::sinks::{SinkLease, SinkState};
pub use self::operations::sweep_step::Swept;
pub use self::operations::sweeps::Obstacle;
pub use self::operations::trending::{MAX_TRENDING, Trending};
pub use self::restrictions::{Restrictions, Sanction, Subject};
pub use self::store::Store;
pub use self::sweep::Sweep;
pub use self::tables::cursors::{Cursor, Position};
pub use self::tables::jobs::{Invalidation, UserDigest};
pub use self::tables::log::LogEntry;
pub use self::tables::setup::{Adoption, Mode, PARTITIONS, Setup};
pub use self::tables::targets::CountsByTarget;
pub use self::types::{Declaration, Definition, MAX_KINDS, Readers, Type, Writers};
