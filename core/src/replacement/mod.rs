//! Which entries a full cache keeps.
//!
//! A new entry joins the *window* of recent keys. When it leaves that, it replaces the oldest entry of the
//! *main* part only if it has been read more often, as in W-TinyLFU (Einziger et al., 2017). The detector's
//! buckets remember how often, for keys that are not in the cache. As in ARC (Megiddo and Modha, 2003), a
//! miss on a key that one part has just lost moves the border in favour of that part.
//!
//! There are three departures.
//!
//! - A hit moves nothing, so that threads need share no lock. An entry's hits are looked at when it is next
//!   to go, and any give it another round, as in CLOCK.
//! - In a loop the oldest entry is the next to be read, and the key that has just been read is always one
//!   count ahead. So a lead of one counts only for a key that came back sooner than that entry has.
//! - Time is counted in reads, and not in those of new keys. The rate makes no difference, and no scan is
//!   long enough to age the hot keys.
//!
//! It is weakest while the border is on its way, which takes a few caches' worth of misses, and where a whole
//! batch of keys goes out of use just after its hits, since each of those gets another round.

mod history;
mod queues;

use core::fmt;

use self::history::History;
use self::queues::{Node, Part, Queues};
use crate::hash::Hasher;

/// About what a cache itself spends on an entry.
const LEAST_BYTES: u64 = 256;
/// These keep slots within 32 bits, and sums of weights within 64.
const MAX_ENTRIES: u64 = 1 << 31;
const MAX_BYTES: u64 = 1 << 62;
/// The window starts as one part in so many. Frequency is the safer guess, since a scan cannot fool it.
const FIRST_WINDOW: u64 = 200;
/// With one entry a step, a large cache is slow to follow. With more, a small one wanders.
const ENTRIES_PER_STEP: u64 = 2;
/// Four halvings undo any past.
const MAX_COUNT: u8 = 15;
/// Hits in the window come in bursts that say little about the future, so this many count as one.
const BURST: u8 = 4;
/// Counts halve after so many reads for each entry.
const READS_PER_AGE: u64 = 10;
/// One entry with hits in the window makes up for so many keys that came back too late for it.
const LATE_KEYS_PER_HIT: usize = 16;
/// The window grows while over one miss in so many would have hit in LRU, and that has added up to so much.
const NEAR_MISS_SHARE: usize = 3;
const MIN_NEAR_MISSES: usize = 32;
/// However large the window has grown, the main part takes back up to one part in so many for entries with this
/// count, or a scan could evict them all.
const HOT_SHARE: u64 = 4;
const HOT_COUNT: u8 = 8;
/// Bounds the work of one eviction when every entry has hits.
const MAX_ROUNDS: usize = 256;

/// Decides which entries a cache keeps. It holds no keys or values, and knows an entry by its *slot*: a small
/// number that is used again once the entry is gone.
///
/// ```
/// use thumbup_core::Replacement;
///
/// let mut policy = Replacement::new(2, None, 7);
/// let often = policy.insert(b"often", 0, 1).unwrap();
/// policy.hit(often, 10);
/// for key in 0..100_u8 {
///     policy.insert(&[key], 0, 1);
///     while let Some(slot) = policy.evict(|_| 0) {
///         assert_ne!(slot, often);
///     }
/// }
/// ```
pub struct Replacement {
    /// In weight: bytes, or else 1 for each entry.
    capacity: u64,
    least_bytes: Option<u64>,
    /// The weight that the window may have. It is 0 only if hot-only.
    window: u64,
    queues: Queues,
    history: History,
    hasher: Hasher,
    /// The time, in insertions.
    now: u32,
    newest: Option<u32>,
    /// How often counts have halved, and the reads since.
    age: u16,
    reads: u64,
    /// Keys that came back too late for the window, less what its hits have made up for.
    late_keys: usize,
    /// Misses that a whole cache of recent keys would have hit, less what the others have made up for.
    near_misses: usize,
}

impl Replacement {
    /// For a cache of at most so many entries and bytes. An entry counts as at least 256 bytes, and as at least
    /// its even share of them.
    #[must_use]
    pub fn new(entries: u64, bytes: Option<u64>, seed: u64) -> Self {
        let (entries, bytes) = (entries.min(MAX_ENTRIES), bytes.map(|it| it.min(MAX_BYTES)));
        let least_bytes = bytes.map(|bytes| (bytes / entries.max(1)).max(LEAST_BYTES));
        let capacity = least_bytes.unwrap_or(1).saturating_mul(entries);
        let capacity = capacity.min(bytes.unwrap_or(u64::MAX));
        Self {
            capacity,
            least_bytes,
            window: (capacity / FIRST_WINDOW).max(1),
            queues: Queues::new(),
            history: History::new(0),
            hasher: Hasher::new(seed),
            now: 0,
            newest: None,
            age: 0,
            reads: 0,
            late_keys: 0,
            near_misses: 0,
        }
    }

    /// Without a window, for a caller who inserts only hot keys. Each is kept, and one that has had no hits for
    /// a round goes.
    #[must_use]
    pub fn hot_only(self) -> Self {
        Self { window: 0, ..self }
    }

    /// Adds a key that so many reads have missed, unless it could never fit. Follow it with
    /// [`evict`](Self::evict).
    pub fn insert(&mut self, key: &[u8], bytes: u64, reads: u32) -> Option<u32> {
        let (hash, weight) = (self.hasher.hash(key), self.weight(bytes)?);
        self.now = self.now.wrapping_add(1);
        let node = Node { hash, weight, age: self.age, used_at: self.now, ..Node::default() };
        if self.window == 0 {
            return Some(self.queues.add(node, Part::Window));
        }
        self.near_misses = self.near_misses.saturating_sub(1);
        let past = self.history.take(hash);
        let gap = past.used_at.map(|at| self.now.wrapping_sub(at));
        if past.count > 0 || gap.is_some() {
            self.move_border(past.just_left, gap);
            self.pass(1);
        }
        let hits = reads.saturating_sub(1).min(u8::MAX.into()) as u8;
        let count = (past.count + 1).min(MAX_COUNT);
        let used_before = past.used_at;
        self.newest =
            Some(self.queues.add(Node { count, hits, used_before, ..node }, Part::Window));
        self.newest
    }

    /// Counts reads of an entry.
    pub fn hit(&mut self, slot: u32, reads: u32) {
        let hits = &mut self.queues[slot].hits;
        *hits = reads.saturating_add((*hits).into()).min(u8::MAX.into()) as u8;
    }

    /// Gives an entry another size. Returns false, and changes nothing, if it could never fit. Follow it with
    /// [`evict`](Self::evict).
    pub fn resize(&mut self, slot: u32, bytes: u64) -> bool {
        self.weight(bytes).map(|weight| self.queues.reweigh(slot, weight)).is_some()
    }

    /// Frees a slot. How often its key was read is remembered.
    pub fn remove(&mut self, slot: u32) {
        let Node { hash, count, hits, .. } = *self.aged(slot);
        self.history.add_count(hash, count.saturating_add(hits).min(MAX_COUNT));
        self.queues.remove(slot);
    }

    /// Frees and returns the next slot that must go, until the limits hold. `take_hits` gives the reads of an
    /// entry that have not been told to [`hit`](Self::hit).
    pub fn evict(&mut self, mut take_hits: impl FnMut(u32) -> u32) -> Option<u32> {
        let candidate = self.candidate(&mut take_hits);
        if self.queues.total_weight() <= self.capacity {
            return None;
        }
        let (slot, part) = match (candidate, self.victim(&mut take_hits)) {
            (Some(candidate), Some(victim)) if self.outranks(candidate, victim) => {
                (victim, Part::Main)
            }
            (Some(candidate), victim) => {
                // One entry that was once popular must not keep every other key out.
                if let Some(victim) = victim.filter(|_| self.queues[candidate].count > 1) {
                    self.queues.move_to_back(victim, Part::Main);
                }
                (candidate, Part::Window)
            }
            (None, victim) => (victim?, Part::Main),
        };
        if self.window > 0 {
            self.history.make_room(self.queues.len());
            self.history.add_ghost(&self.queues[slot], part);
        }
        self.remove(slot);
        Some(slot)
    }

    /// How many more small entries fit without an eviction.
    #[must_use]
    pub fn room(&self) -> u64 {
        self.capacity.saturating_sub(self.queues.total_weight()) / self.least_bytes.unwrap_or(1)
    }

    fn weight(&self, bytes: u64) -> Option<u64> {
        Some(self.least_bytes.map_or(1, |least| least.max(bytes))).filter(|&it| it <= self.capacity)
    }

    /// Moves what overflows the window to the main part. Returns the entry for which that has no room.
    fn candidate(&mut self, take_hits: &mut impl FnMut(u32) -> u32) -> Option<u32> {
        let mut rounds = 0;
        while self.queues.weight(Part::Window) > self.window {
            let slot = self.queues.front(Part::Window)?;

            if rounds < MAX_ROUNDS && self.count_hits(slot, take_hits(slot), BURST) {
                rounds += 1;
                self.late_keys = self.late_keys.saturating_sub(LATE_KEYS_PER_HIT);
                self.queues.move_to_back(slot, Part::Window);
            } else if rounds > 0
                && self
                    .newest
                    .take_if(|&mut it| it == slot && self.queues[it].weight <= self.window)
                    .is_some()
            {
                // It is at the front only because the others have gone round, and has had no time for a hit.
                self.queues.move_to_back(slot, Part::Window);
            } else if self.queues.weight(Part::Main) + self.queues[slot].weight
                <= self.capacity - self.window
            {
                self.queues.move_to_back(slot, Part::Main);
            } else if self.is_hot(slot)
                && self.window.saturating_sub(self.queues[slot].weight)
                    > self.capacity - self.capacity / HOT_SHARE
                && self.victim(take_hits).is_none_or(|it| self.is_hot(it))
            {
                self.window -= self.queues[slot].weight;
                self.queues.move_to_back(slot, Part::Main);
            } else {
                return Some(slot);
            }
        }
        None
    }

    /// The oldest entry of the main part without hits, or else the least read of those that were looked at.
    fn victim(&mut self, take_hits: &mut impl FnMut(u32) -> u32) -> Option<u32> {
        let mut least = self.queues.front(Part::Main)?;
        for _ in 0..MAX_ROUNDS {
            let slot = self.queues.front(Part::Main)?;
            if !self.count_hits(slot, take_hits(slot), 1) {
                return Some(slot);
            }
            if self.queues[slot].count < self.queues[least].count {
                least = slot;
            }
            self.queues.move_to_back(slot, Part::Main);
        }
        Some(least)
    }

    fn is_hot(&self, slot: u32) -> bool {
        self.queues[slot].count >= HOT_COUNT
    }

    fn outranks(&self, candidate: u32, victim: u32) -> bool {
        let since = |at: u32| u64::from(self.now.wrapping_sub(at));
        let (candidate, victim) = (&self.queues[candidate], &self.queues[victim]);
        let is_sooner =
            candidate.used_before.is_some_and(|at| 2 * since(at) < since(victim.used_at));
        self.window == 0 || candidate.count > victim.count + u8::from(!is_sooner)
    }

    /// For a key that is back after `gap` insertions, if that is known.
    fn move_border(&mut self, just_left: Option<Part>, gap: Option<u32>) {
        let oldest = self.queues.front(Part::Main).map(|slot| self.queues[slot].used_at);
        let idle = oldest.map_or(0, |at| self.now.wrapping_sub(at));
        let is_sooner = gap.is_some_and(|gap| gap < idle);
        let grows = match just_left {
            Some(Part::Window) if is_sooner => true,
            Some(Part::Main) => false,
            // A window that gets no hits would otherwise stay, since no part just misses a long loop.
            None if !is_sooner && self.late_keys >= self.queues.len() => false,
            None if !is_sooner => return self.late_keys += 1,
            // Nor would a window grow if every key came back just after it was forgotten.
            None if gap
                .is_some_and(|gap| gap as usize <= self.queues.len().min(idle as usize / 4)) =>
            {
                self.near_misses = (self.near_misses + NEAR_MISS_SHARE).min(2 * MIN_NEAR_MISSES);
                if self.near_misses < MIN_NEAR_MISSES {
                    return;
                }
                true
            }
            _ => return,
        };
        let step = ENTRIES_PER_STEP * (self.capacity / self.queues.len().max(1) as u64);
        let window = if grows { self.window + step } else { self.window.saturating_sub(step) };
        self.window = window.min(self.capacity - 1).max(1);
    }

    /// Adds an entry's hits to its count, so many as one. Returns whether it had any.
    fn count_hits(&mut self, slot: u32, untold: u32, burst: u8) -> bool {
        self.hit(slot, untold);
        let now = self.now;
        let node = self.aged(slot);
        let hits = core::mem::take(&mut node.hits);
        // A scan may read each key a few times.
        let is_new = burst > 1 && node.count <= 1;
        if hits > 0 {
            (node.count, node.used_at) =
                (node.count.saturating_add(hits.div_ceil(burst)).min(MAX_COUNT), now);
            self.pass(if is_new { 0 } else { hits.min(MAX_COUNT) });
        }
        hits > 0
    }

    fn pass(&mut self, reads: u8) {
        self.reads += u64::from(reads);
        if self.reads > READS_PER_AGE * self.queues.len() as u64 {
            (self.reads, self.age) = (0, self.age.wrapping_add(1));
            self.history.halve();
        }
    }

    /// An entry's count is halved only when it is looked at.
    fn aged(&mut self, slot: u32) -> &mut Node {
        let node = &mut self.queues[slot];
        node.count = node.count.unbounded_shr(self.age.wrapping_sub(node.age).into());
        node.age = self.age;
        node
    }
}

impl fmt::Debug for Replacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replacement")
            .field("capacity", &self.capacity)
            .field("window", &self.window)
            .finish_non_exhaustive()
    }
}
