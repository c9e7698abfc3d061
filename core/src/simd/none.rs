//! Where there is no vector code, every add is plain.

use crate::TopK;
use crate::ledger::Ledger;
use crate::topk::Outcome;

#[derive(Clone, Copy)]
pub(crate) struct Limits;

impl Limits {
    pub(crate) fn new(_: &Ledger, _: usize) -> Self {
        Self
    }

    pub(crate) fn update(&mut self, _: &Ledger) {}
}

impl TopK {
    #[inline(always)]
    pub(crate) fn add_one(&mut self, _: u64) -> Option<Outcome> {
        None
    }
}

#[inline(always)]
pub(crate) fn prefetch<T>(_: &T) {}
