//! Finds the most frequent keys of a stream in a fixed amount of memory, and decides what a local
//! cache should do about them.
//!
//! ```
//! use thumbup_core::{Config, TopK};
//!
//! let mut top = TopK::new(Config::new(2).memory(16 * 1024))?;
//! for key in ["a", "b", "a", "c", "a", "b"] {
//!     top.add(key.as_bytes(), 1)?;
//! }
//! let list = top.list();
//! assert_eq!((list[0].key, list[0].count), (&b"a"[..], 3));
//! assert_eq!((list[1].key, list[1].count), (&b"b"[..], 2));
//! # Ok::<(), thumbup_core::Error>(())
//! ```
//!
//! [`TopK`] is the detector. [`Replacement`] decides which entries a cache keeps, and [`CachePolicy`]
//! for how long. The crate needs `alloc` but not `std`.
//! It has no clock and no source of randomness: the caller gives the time and the seed, so
//! the same calls give the same state on every platform.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod bounds;
mod bucket;
mod config;
mod decay;
mod error;
#[doc(hidden)]
pub mod excerpt;
mod hash;
mod ledger;
mod level;
mod merge;
mod outcome;
mod policy;
mod replacement;
mod sampler;
#[cfg_attr(
    any(
        thumbup_plain,
        not(any(
            all(target_arch = "x86_64", target_feature = "sse2"),
            all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
            all(target_arch = "wasm32", target_feature = "simd128")
        ))
    ),
    path = "simd/none.rs"
)]
mod simd;
mod snapshot;
mod table;
mod topk;
mod tournament;
mod view;

pub use config::Config;
pub use error::Error;
pub use policy::{CachePolicy, Freshness, Lifetime, Origin};
pub use replacement::Replacement;
pub use topk::{Added, Item, TopK};
pub use view::{Cell, Tracked};
