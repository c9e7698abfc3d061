//! The methods of [`Store`](crate::Store), by subject.

pub(crate) mod audit;
pub(crate) mod commit;
pub(crate) mod erasure;
pub(crate) mod export;
pub(crate) mod feed;
pub(crate) mod flush;
pub(crate) mod hot;
pub(crate) mod import;
pub(crate) mod invalidations;
pub(crate) mod journal;
mod like_pages;
mod logins;
pub(crate) mod lookups;
pub(crate) mod migration;
mod page_cursor;
pub(crate) mod post_ids;
pub(crate) mod posts;
mod presence;
mod probe;
pub(crate) mod reaction_pages;
pub(crate) mod setup;
pub(crate) mod sinks;
mod targets;
pub(crate) mod trending;
pub(crate) mod types;
pub(crate) mod user_rows;
mod users;
