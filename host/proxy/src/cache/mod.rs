//! The replies to hot reads.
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
mod subjects;

pub(crate) use self::capture::Capture;
pub(crate) use self::entry::Entry;
pub(crate) use self::filling::Filling;
pub(crate) use self::heat::{Count, Id};
pub(crate) use self::lookup::Lookup;
pub(crate) use self::replies::{Decision, Read, ReplyCache};
