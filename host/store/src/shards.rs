//! Where a sharded database keeps each target, and which of its shards answer.
//!
//! Vitess routes every statement by itself. A host knows the shards only so that a transaction can keep to
//! one, and a list of them that is out of date makes no result wrong.

use std::fmt;
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use xxhash_rust::xxh64::xxh64;

use crate::buckets::SKEW_MS;
use crate::error::{Error, Result};
use crate::model::now_unix_ms;
use crate::names::Target;
use crate::row::Row;

/// A shard that did not answer is spared for so long, unless it is asked again.
const DOWN_FOR: Duration = Duration::from_secs(3);
/// A serial number is the time and so many random bits. It needs no counter that writers would share, and a
/// rare collision fails the transaction, which is then run again.
const RANDOM_BITS: u32 = 13;

pub(crate) fn first_serial() -> i64 {
    now_unix_ms() << RANDOM_BITS | fastrand::i64(0..1 << RANDOM_BITS)
}

/// Below any row id that a host gives from now on.
pub(crate) fn lowest_new_row_id() -> i64 {
    (now_unix_ms() - SKEW_MS) << RANDOM_BITS << u8::BITS
}

/// The first byte of a keyspace id. No shard begins inside a slot, so its rows are always together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(pub(crate) u8);

impl Slot {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self)
    }

    pub(crate) fn of(target: &Target) -> Self {
        match target {
            Target::Post(post) => Self::of_number(post.get()),
            Target::Named(name) => Self::of_text(name),
        }
    }

    /// As the vindex `xxhash` places it.
    pub(crate) fn of_text(text: &str) -> Self {
        Self(xxh64(text.as_bytes(), 0) as u8)
    }

    pub(crate) fn of_number(number: i64) -> Self {
        Self::of_text(itoa::Buffer::new().format(number))
    }

    /// Reads what it displays as.
    pub(crate) fn of_column(value: i64) -> Self {
        Self((value as u8).reverse_bits())
    }

    pub(crate) fn of_row_id(id: i64) -> Self {
        Self(id as u8)
    }

    /// A shard's own ids would repeat those of the others. These can collide only within a slot.
    pub(crate) fn row_id(self, serial: i64) -> i64 {
        serial << u8::BITS | i64::from(self.0)
    }
}

/// The value of a column `slot`, which the vindex `reverse_bits` places in this slot.
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.reverse_bits().fmt(f)
    }
}

/// For each name, a new target's number that puts its reactions in the slot of the name.
pub(crate) fn numbers(names: &[&str]) -> Vec<i64> {
    let mut candidates = (first_serial() << u8::BITS..).map(|it| -it);
    let each = names.iter().map(|name| Slot::of_text(name));
    each.filter_map(|slot| candidates.find(|&it| Slot::of_number(it) == slot)).collect()
}

/// What the unsharded tables said while the barrier had a stamp.
pub(crate) struct Stamped {
    pub(crate) stamp: i64,
    pub(crate) read_at: Instant,
    /// The rows have the erasures that began at this time or later.
    pub(crate) since_ms: i64,
    pub(crate) rows: Vec<Row>,
}

#[derive(Default)]
pub(crate) struct Shards {
    pub(crate) keyspace: String,
    /// Each shard by its first slot, in order.
    starts: RwLock<Vec<Slot>>,
    down: RwLock<Vec<(Slot, Instant)>>,
    polled: Notify,
    pub(crate) stamped: Mutex<Vec<Stamped>>,
}

impl Shards {
    pub(crate) fn new(keyspace: String) -> Self {
        Self { keyspace, ..Self::default() }
    }

    /// The query for [`Self::set`].
    pub(crate) fn listing(&self) -> String {
        format!("SHOW VITESS_SHARDS LIKE '{}/%'", self.keyspace)
    }

    /// Takes their names, such as `likes/-80`. It refuses one that begins inside a slot.
    pub(crate) fn set(&self, names: &[String]) -> Result<(), String> {
        let start = |name: &String| {
            let too_fine =
                || format!("the shard {name} must begin and end at two hex digits at most");
            let range = name.rsplit('/').next().and_then(|range| range.split_once('-'));
            let digits = range.map_or("", |(start, _)| start);
            match hex::decode(digits).map_err(|_| too_fine())?[..] {
                [] => Ok(Slot(0)),
                [first, ref rest @ ..] if rest.iter().all(|&it| it == 0) => Ok(Slot(first)),
                _ => Err(too_fine()),
            }
        };
        let starts: Vec<_> = names.iter().map(start).try_collect()?;
        *self.starts.write() = starts.into_iter().chain([Slot(0)]).sorted().dedup().collect();
        Ok(())
    }

    pub(crate) fn all(&self) -> Vec<Slot> {
        self.starts.read().clone()
    }

    pub(crate) fn owner(&self, slot: Slot) -> Slot {
        self.starts.read().iter().copied().rfind(|&start| start <= slot).unwrap_or(Slot(0))
    }

    /// In the order of the shards, which is the one to lock them in: Vitess finds no deadlock that spans two.
    pub(crate) fn split<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        slot: impl Fn(&T) -> Slot,
    ) -> Vec<Vec<T>> {
        let groups = items.into_iter().into_group_map_by(|it| self.owner(slot(it)));
        groups.into_iter().sorted_by_key(|group| group.0).map(|group| group.1).collect()
    }

    /// The slots of each shard that is not known to be down.
    pub(crate) fn live_slots(&self) -> Vec<Vec<Slot>> {
        self.split(Slot::all().filter(|&slot| !self.is_down(slot)), |&slot| slot)
    }

    pub(crate) fn set_down(&self, shards: impl Iterator<Item = Slot>) {
        *self.down.write() = shards.map(|shard| (shard, Instant::now() + DOWN_FOR)).collect();
        self.polled.notify_waiters();
    }

    /// Returns after each [`Self::set_down`].
    pub(crate) async fn polled(&self) {
        self.polled.notified().await;
    }

    /// For what needs them all. A vtgate would keep it waiting, with its locks and its connection.
    pub(crate) fn reach_all(&self) -> Result<()> {
        match self.down.read().iter().any(|&(_, until)| Instant::now() < until) {
            true => Err(Error::database("a shard is down")),
            false => Ok(()),
        }
    }

    pub(crate) fn is_down(&self, slot: Slot) -> bool {
        let down = self.down.read();
        down.iter().any(|&(shard, until)| shard == self.owner(slot) && Instant::now() < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_belongs_to_the_shard_whose_range_has_it() {
        let shards = Shards::default();
        let fine = ["a-b/-40", "a-b/4080-", "a-b/40-4080"].map(String::from);
        assert!(shards.set(&fine).unwrap_err().contains("a-b/4080-"));
        shards.set(&["a-b/c000-", "a-b/-40", "a-b/40-c000"].map(String::from)).unwrap();
        let sizes = shards.split(Slot::all(), |&it| it).iter().map(Vec::len).collect_vec();
        assert_eq!(sizes, [64, 128, 64]);
        shards.set_down([Slot(0x40)].into_iter());
        let down = Slot::all().filter(|&it| shards.is_down(it));
        assert_eq!(down.minmax().into_option(), Some((Slot(0x40), Slot(0xbf))));
    }

    #[test]
    fn new_numbers_differ_and_lie_with_their_names() {
        let names = (0..2_000).map(|id| format!("a:{id}")).collect_vec();
        let names = names.iter().map(String::as_str).collect_vec();
        let numbers = numbers(&names);
        assert!(numbers.iter().all_unique());
        for (name, number) in names.iter().zip_eq(numbers) {
            assert!(number < 0 && Slot::of_number(number) == Slot::of_text(name));
        }
    }
}
