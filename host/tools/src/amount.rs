//! A count or a weight, exact to six decimal places.

use std::ops::{AddAssign, Sub};

use serde::{Serialize, Serializer};
use thumbup_terminal::grouped;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Amount {
    pub(crate) millionths: u128,
}

impl Amount {
    pub(crate) const ZERO: Self = Self::of(0);
    pub(crate) const ONE: Self = Self::of(1);
    const PLACES: usize = 6;

    pub(crate) const fn of(whole: u64) -> Self {
        Self { millionths: whole as u128 * 1_000_000 }
    }

    /// `None` below 0, and from 10^15 up, where it would not be exact.
    pub(crate) fn rounded(number: f64) -> Option<Self> {
        let millionths =
            Self::of(number as u64).millionths + (number.fract() * 1e6).round() as u128;
        (0.0..1e15).contains(&number).then_some(Self { millionths })
    }

    /// Without its fraction, and at most 2^64-1.
    pub(crate) fn whole(self) -> u64 {
        (self.millionths / Self::ONE.millionths).try_into().unwrap_or(u64::MAX)
    }

    fn fraction(self) -> String {
        format!("{:01$}", self.millionths % Self::ONE.millionths, Self::PLACES)
    }

    pub(crate) fn is_whole(self) -> bool {
        self.millionths.is_multiple_of(Self::ONE.millionths)
    }

    /// How many decimal places it needs.
    pub(crate) fn places(self) -> usize {
        self.fraction().trim_end_matches('0').len()
    }

    pub(crate) fn to_f64(self) -> f64 {
        self.millionths as f64 / 1e6
    }

    /// `1,234.50`
    pub(crate) fn text(self, places: usize) -> String {
        let point = if places == 0 { "" } else { "." };
        format!("{}{point}{}", grouped(self.whole()), &self.fraction()[..places])
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.millionths += other.millionths;
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { millionths: self.millionths.saturating_sub(other.millionths) }
    }
}

/// A whole one stays an integer.
impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.is_whole() {
            out.serialize_u64(self.whole())
        } else {
            out.serialize_f64(self.to_f64())
        }
    }
}
