//! The tiers in front of the database, and the detector that decides what enters the first.

mod hot;
mod key;
mod l1;
mod l2;

pub(crate) use self::hot::HotKeys;
pub(crate) use self::key::Key;
pub(crate) use self::l1::{Fill, L1, PostView, Value};
pub(crate) use self::l2::{L2, Lookup, Slot};
