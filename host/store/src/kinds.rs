//! Kinds of reaction by their place in a type, sets of them, and a target's counts.
//!
//! What these display as is stored in Redis.

use std::fmt::{self, Write};

use itertools::Itertools;
use smallvec::SmallVec;

/// A kind displays as one of these, and no kind as `0`.
const LETTERS: &[u8; Kind::PLACES] =
    b"123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// A kind's place in its type. It is never given to another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(u8);

impl Kind {
    /// The only kind of a post.
    pub const LIKE: Self = Self(0);
    pub(crate) const PLACES: usize = 61;

    pub fn at(place: usize) -> Option<Self> {
        (place < Self::PLACES).then_some(Self(place as u8))
    }

    pub fn place(self) -> usize {
        self.0.into()
    }

    pub fn parse(letter: u8) -> Option<Self> {
        Self::at(LETTERS.iter().position(|&it| it == letter)?)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char(LETTERS[self.place()].into())
    }
}

/// What one user has given one target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(u64);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self((1 << Kind::PLACES) - 1);

    /// A bit for each place, from the lowest.
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 >> kind.0 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        let used = (u64::BITS - self.0.leading_zeros()) as u8;
        (0..used).map(Kind).filter(move |&kind| self.has(kind))
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn after(self, action: Action, kind: Kind) -> Self {
        match action {
            Action::Off => Self(self.0 & !(1 << kind.0)),
            Action::On => Self(self.0 | 1 << kind.0),
            Action::Only => Self(1 << kind.0),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        if text == "0" { Some(Self::NONE) } else { text.bytes().map(Kind::parse).collect() }
    }
}

impl Extend<Kind> for Kinds {
    fn extend<I: IntoIterator<Item = Kind>>(&mut self, kinds: I) {
        self.0 |= Self::from_iter(kinds).0;
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Self::NONE, |all, kind| all.after(Action::On, kind))
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::NONE { f.write_char('0') } else { self.iter().format("").fmt(f) }
    }
}

/// Each sets a final state, so doing it twice does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Off = 0,
    On = 1,
    /// On, and the user's other kinds off.
    Only = 2,
}

impl Action {
    pub fn parse(digit: &str) -> Option<Self> {
        [Self::Off, Self::On, Self::Only].get(digit.parse::<usize>().ok()?).copied()
    }
}

/// How many reactions of each kind a target has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// By place, without zeros at the end.
    by_kind: SmallVec<[i64; 2]>,
}

impl Counts {
    pub fn of_post(likes: i64) -> Self {
        let mut counts = Self::default();
        counts.set(Kind::LIKE, likes);
        counts
    }

    /// Reads what it displays as. What another program left there, and is no number, counts as 0.
    pub fn parse(list: &str) -> Self {
        let mut counts = Self::default();
        for (kind, count) in (0..).map_while(Kind::at).zip(list.split(',')) {
            counts.set(kind, count.parse().unwrap_or(0));
        }
        counts
    }

    pub fn is_zero(&self) -> bool {
        self.by_kind.is_empty()
    }

    pub fn get(&self, kind: Kind) -> i64 {
        self.by_kind.get(kind.place()).copied().unwrap_or(0)
    }

    pub fn likes(&self) -> i64 {
        self.get(Kind::LIKE)
    }

    /// The kinds whose count is not 0.
    pub fn kinds(&self) -> Kinds {
        (0..self.by_kind.len() as u8).map(Kind).filter(|&kind| self.get(kind) != 0).collect()
    }

    pub fn set(&mut self, kind: Kind, count: i64) {
        self.by_kind.resize(self.by_kind.len().max(kind.place() + 1), 0);
        self.by_kind[kind.place()] = count;
        while self.by_kind.last() == Some(&0) {
            self.by_kind.pop();
        }
    }

    /// Counts one user as having `after`, who was counted as having `before`.
    pub fn shift(&mut self, before: Kinds, after: Kinds) {
        for (kinds, step) in [(after.without(before), 1), (before.without(after), -1)] {
            kinds.iter().for_each(|kind| self.set(kind, self.get(kind).saturating_add(step)));
        }
    }

    /// With no count below 0, nor below 1 for the kinds of a user who is known to have them.
    pub fn at_least(mut self, own: Kinds) -> Self {
        for kind in self.kinds().iter().chain(own.iter()) {
            self.set(kind, self.get(kind).max(own.has(kind).into()));
        }
        self
    }
}

/// By place, with commas.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() { f.write_char('0') } else { self.by_kind.iter().format(",").fmt(f) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifted_counts_equal_the_users_kinds_and_survive_as_text() {
        let mut rng = fastrand::Rng::with_seed(2);
        let (mut users, mut counts) = ([Kinds::NONE; 5], Counts::default());
        for _ in 0..2_000 {
            let action = rng.choice([Action::Off, Action::On, Action::On, Action::Only]).unwrap();
            let (kind, user) = (Kind::at(rng.usize(..Kind::PLACES)).unwrap(), rng.usize(..5));
            let after = users[user].after(action, kind);
            counts.shift(std::mem::replace(&mut users[user], after), after);
            for kind in (0..).map_while(Kind::at) {
                assert_eq!(counts.get(kind), users.iter().filter(|it| it.has(kind)).count() as i64);
            }
            assert_eq!(Kinds::parse(&after.to_string()), Some(after));
            assert_eq!(Counts::parse(&counts.to_string()), counts);
        }
    }
}
