//! Makes one reply of several nodes' replies.

use itertools::Itertools;

use crate::resp::{Scanner, integer};

const MAX_BYTES: usize = 16 << 20;
const TOO_LARGE: &[u8] =
    b"-ERR the proxy joins at most 16 MiB of a cluster's replies; use SCAN\r\n";

/// But for `OneSucceeded`, the first error wins.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    AllSucceeded,
    /// Any reply that is neither an error nor null.
    OneSucceeded,
    /// Of each number in the reply.
    Sum,
    Least,
    /// The elements of all the arrays, each once.
    Union,
}

/// The replies so far.
#[derive(Default)]
pub(super) struct Shares {
    /// Those that are whole, as one.
    all: Vec<u8>,
    part: Vec<u8>,
    is_too_large: bool,
}

impl Shares {
    pub(super) fn push(&mut self, piece: &[u8]) {
        self.is_too_large |= self.all.len() + self.part.len() + piece.len() > MAX_BYTES;
        if !self.is_too_large {
            self.part.extend_from_slice(piece);
        }
    }

    /// One node's reply is whole.
    pub(super) fn fold(&mut self, fold: Fold) {
        let part = std::mem::take(&mut self.part);
        let is_error = |reply: &[u8]| matches!(reply[0], b'-' | b'!');
        let worth = |it: &[u8]| (!is_error(it), !matches!(it, b"$-1\r\n" | b"_\r\n"));
        self.all = match fold {
            _ if self.is_too_large => return,
            _ if self.all.is_empty() => part,
            Fold::OneSucceeded if worth(&part) > worth(&self.all) => part,
            // A node with nothing to kill says least about why another could not.
            Fold::OneSucceeded if self.all.starts_with(b"-NOTBUSY") => part,
            Fold::OneSucceeded => return,
            _ if is_error(&self.all) => return,
            _ if is_error(&part) => part,
            Fold::AllSucceeded => return,
            Fold::Sum => numbers(&self.all, &part, i64::saturating_add),
            Fold::Least => numbers(&self.all, &part, i64::min),
            Fold::Union => {
                let all = elements(&self.all).chain(elements(&part)).unique().collect_vec();
                [format!("*{}\r\n", all.len()).into_bytes(), all.concat()].concat()
            }
        };
    }

    pub(super) fn finish(&mut self) -> Vec<u8> {
        let Self { all, is_too_large, .. } = std::mem::take(self);
        if is_too_large { TOO_LARGE.into() } else { all }
    }
}

/// Joins two replies of one shape, number by number.
fn numbers(ours: &[u8], theirs: &[u8], join: fn(i64, i64) -> i64) -> Vec<u8> {
    if let Some((a, b)) = integer(ours).zip(integer(theirs)) {
        return format!(":{}\r\n", join(a, b)).into();
    }
    if !matches!(ours[0], b'*' | b'%') {
        return ours.into();
    }
    let joined = elements(ours).zip(elements(theirs)).flat_map(|(a, b)| numbers(a, b, join));
    split_header(ours).0.iter().copied().chain(joined).collect()
}

fn split_header(reply: &[u8]) -> (&[u8], &[u8]) {
    reply.split_at(memchr::memchr(b'\n', reply).map_or(0, |end| end + 1))
}

/// Of a whole array or map.
fn elements(reply: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = split_header(reply).1;
    std::iter::from_fn(move || {
        let length = Scanner::new(1).scan(rest).ok().filter(|&length| length > 0)?;
        rest.split_off(..length)
    })
}
