//! Each detector, set up for a table size and run over a stream.

use std::hint::black_box;
use std::time::Instant;

use heavykeeper::{BucketedTopK, CuckooTopK};
use thumbup_core::{Config, TopK};
use xxhash_rust::xxh3::xxh3_64_with_secret;

use crate::streams::{Form, Stream};
use crate::{ALLOCATOR, K};

const PEER_CELL_BYTES: usize = 16;
/// The value in the crate's own README and benchmarks.
const PEER_DECAY: f64 = 0.9;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contender {
    Ours,
    OursBatch,
    /// Our hash, and one increment in a table of the same size.
    Floor,
    /// The crate's variants, with their depths.
    Rows(usize),
    Bucketed(usize),
    Cuckoo(usize),
}

impl Contender {
    /// Each variant at the depth that its README uses, and at one that is faster or more accurate.
    pub(crate) const PEERS: [Self; 6] = [
        Self::Rows(2),
        Self::Rows(4),
        Self::Bucketed(4),
        Self::Bucketed(8),
        Self::Cuckoo(3),
        Self::Cuckoo(4),
    ];
}

pub(crate) struct Run {
    pub(crate) nanoseconds_per_add: f64,
    /// On the heap and inline, with the keys.
    pub(crate) total_bytes: usize,
    pub(crate) list: Vec<(Vec<u8>, u64)>,
}

/// Our runners-up are counters too, so their 16 bytes each come out of the table's budget.
pub(crate) fn ours(table_bytes: usize, seed: u64) -> TopK {
    let width = (table_bytes - 16 * K) / 32;
    TopK::new(Config::new(K).width(width).seed(seed)).expect("valid settings")
}

/// Times `fill` alone.
fn measure<D>(
    events: usize,
    new: impl FnOnce() -> D,
    fill: impl FnOnce(&mut D),
    list: impl FnOnce(&D) -> Vec<(Vec<u8>, u64)>,
) -> Run {
    let region = stats_alloc::Region::new(ALLOCATOR);
    let mut detector = new();
    let start = Instant::now();
    fill(black_box(&mut detector));
    black_box(&mut detector);
    let nanoseconds_per_add = start.elapsed().as_secs_f64() * 1e9 / events as f64;
    let heap = region.change();
    let total_bytes = size_of::<D>() + heap.bytes_allocated - heap.bytes_deallocated;
    Run { nanoseconds_per_add, total_bytes, list: list(&detector) }
}

#[inline(never)]
fn add_each<T>(top: &mut TopK, keys: impl Iterator<Item = T>)
where
    T: AsRef<[u8]>,
{
    for key in keys {
        top.add(key.as_ref(), 1).expect("a short key");
    }
}

#[inline(never)]
fn count_each<T: AsRef<[u8]>>(
    table: &mut [u32],
    secret: &[u8; 192],
    keys: impl Iterator<Item = T>,
) {
    for key in keys {
        let hash = xxh3_64_with_secret(key.as_ref(), secret);
        table[(((hash >> 32) * table.len() as u64) >> 32) as usize] += 1;
    }
}

/// `texts` is the stream's, made once.
pub(crate) fn run(who: Contender, stream: &Stream, texts: &[&str], bytes: usize, seed: u64) -> Run {
    let (events, is_text) = (stream.ids.len(), stream.form == Form::Text);
    let integers: &[[u8; 8]] = bytemuck::cast_slice(&stream.ids);
    let list = |top: &TopK| top.list().iter().map(|item| (item.key.into(), item.count)).collect();

    // The peers get integers as `u64` and text as `&str`, which is their fastest for each.
    macro_rules! peer {
        ($variant:ident, $depth:expr, $cells:expr) => {{
            let width = bytes / PEER_CELL_BYTES / $cells;
            match is_text {
                true => measure(
                    events,
                    || $variant::<String>::with_seed(K, width, $depth, PEER_DECAY, seed),
                    |top| texts.iter().for_each(|&key| top.add(key, 1)),
                    |top| top.list().into_iter().map(|n| (n.item.into(), n.count)).collect(),
                ),
                false => measure(
                    events,
                    || $variant::<u64>::with_seed(K, width, $depth, PEER_DECAY, seed),
                    |top| stream.ids.iter().for_each(|key| top.add(key, 1)),
                    |top| {
                        top.list().iter().map(|n| (n.item.to_le_bytes().into(), n.count)).collect()
                    },
                ),
            }
        }};
    }
    use heavykeeper::TopK as RowsTopK;

    let new = || ours(bytes, seed);
    match who {
        Contender::Ours if is_text => measure(events, new, |top| add_each(top, texts.iter()), list),
        Contender::Ours => measure(events, new, |top| add_each(top, integers.iter()), list),
        Contender::OursBatch => {
            let fill = |top: &mut TopK| {
                let added = if is_text { top.add_all(texts) } else { top.add_all(integers) };
                added.expect("short keys");
            };
            measure(events, new, fill, list)
        }
        Contender::Floor => {
            let mut secret = [0; 192];
            fastrand::Rng::with_seed(seed).fill(&mut secret);
            let fill = |table: &mut Vec<u32>| match is_text {
                true => count_each(table, black_box(&secret), texts.iter()),
                false => count_each(table, black_box(&secret), integers.iter()),
            };
            // Not zeros, so that its pages are touched before the clock starts, as the others' are.
            measure(events, || vec![1; bytes / 4], fill, |_| Vec::new())
        }
        Contender::Rows(depth) => peer!(RowsTopK, depth, depth),
        Contender::Bucketed(depth) => peer!(BucketedTopK, depth, depth),
        // Each bucket also has a lobby cell.
        Contender::Cuckoo(depth) => peer!(CuckooTopK, depth, depth + 1),
    }
}
