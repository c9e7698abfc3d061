//! An in-process cache that knows your hot keys. Put [`HotCache`] in front of Redis, a database or any
//! other slow source: a key that everybody reads costs the source about one read a second, and a scan of
//! cold keys does not push those out. The crate uses `thumbup-core` to decide what to keep, and Tokio for
//! tasks and time. It does no I/O and knows nothing of the rest of ThumbUp.
//!
//! ```
//! use thumbup_cache::HotCache;
//!
//! # async fn read_name(id: u64) -> std::io::Result<String> { Ok(format!("user {id}")) }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let names: HotCache<u64, String> = HotCache::new(1_000);
//! for _ in 0..100 {
//!     assert_eq!(names.get(&7, read_name).await?, "user 7");
//! }
//! assert_eq!((names.stats().loads, names.stats().hits), (1, 99));
//! assert_eq!(names.hot_keys(), [(7, 100)]);
//!
//! // After you change the source:
//! names.invalidate(&7);
//! # Ok(())
//! # }
//! ```
//!
//! [`HotCache::get`] has the rules, and [`Builder`] the settings. All time comes from
//! [`tokio::time`], so a test can pause the clock and move it.

#![forbid(unsafe_code)]

mod books;
mod builder;
mod cache;
mod error;
mod hits;
mod hot_list;
#[cfg(test)]
mod interleavings;
mod lifetimes;
mod load;
mod many;
mod miss;
mod report;
mod sampler;
mod shard;
mod sync;
mod table;

pub use builder::Builder;
pub use cache::HotCache;
pub use error::Error;
pub use report::{Source, Stats};

/// For ThumbUp's own programs, which load many keys at once and count by several measures. It is
/// no part of the promised API, and can change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::error::Failure;
    pub use crate::hot_list::FadingTopK;
    pub use crate::load::{Fill, Terms, Turn};
    pub use crate::sampler::{Sampler, Tally};
    pub use crate::table::Table;
}
