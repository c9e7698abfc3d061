//! The replies to hot reads, in a `HotCache`.
//!
//! The key of an entry is the reader's protocol, database and user, and then the whole command. The
//! proxy never reads a value for a client: an entry is *filled* by one client's own read, on its own
//! connection and with its own rights.

mod capture;
mod entry;
mod filling;
mod heat;
mod lookup;
mod miss;
mod replies;

pub(crate) use self::capture::Capture;
pub(crate) use self::entry::Entry;
pub(crate) use self::filling::Filling;
pub(crate) use self::heat::Id;
pub(crate) use self::lookup::Lookup;
pub(crate) use self::replies::{Decision, Read, ReplyCache};
