//! A read in parts, while it is under way.

use std::sync::Arc;

use bytes::Bytes;

use super::hits::Keys;
use crate::cache::{Entry, Filling};
use crate::report::Usage;
use crate::versions::Stripes;

pub(super) struct Split {
    pub(super) link: usize,
    /// Of the client's input.
    pub(super) length: usize,
    pub(super) opening: Bytes,
    pub(super) is_transaction: bool,
    pub(super) pieces: Vec<Piece>,
    /// The keys of the hits, until their confirmation is asked for.
    pub(super) unconfirmed: Keys,
    /// Whether the hits need one.
    pub(super) is_confirming: bool,
    /// The commands that were sent, and the last one's reply if that could be kept.
    pub(super) sent: usize,
    pub(super) fetched: Option<Bytes>,
}

#[derive(Default)]
pub(super) struct Piece {
    pub(super) usage: Usage,
    pub(super) hit: Option<(Arc<Entry>, Stripes)>,
    /// With how many keys' expiry was asked for.
    pub(super) fill: Option<(Box<Filling>, usize)>,
    pub(super) is_sent: bool,
    pub(super) reply: Option<Bytes>,
}

impl Split {
    pub(super) fn give_up_fills(&mut self) {
        self.pieces.iter_mut().for_each(|piece| piece.fill = None);
    }
}
