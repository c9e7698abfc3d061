//! Generated loads for a cache of a given capacity: each is a pattern that some policy gets wrong.

use fastrand::Rng;

/// Keys of different patterns in one load differ from this bit up.
const APART: u64 = 1 << 40;

type Keys = Box<dyn Iterator<Item = u64>>;

/// Names and keys. Each has `reads` reads.
pub(crate) fn generated(capacity: usize, reads: usize) -> Vec<(&'static str, Vec<u64>)> {
    let times = |factor: f64| (capacity as f64 * factor) as usize;
    let popular = || zipf(0.9, times(100.0), 1);
    let recent = || recent(times(1.0), 0.15, 2);
    let loads = [
        ("Zipf 0.7", zipf(0.7, times(100.0), 1)),
        ("Zipf 1.0", zipf(1.0, times(100.0), 1)),
        ("Zipf with scans", in_turn([(popular(), times(10.0)), (scan(), times(5.0))])),
        ("Two pools", in_turn([(zipf(0.0, times(0.1), 1), 1), (zipf(0.0, times(10.0), 2), 1)])),
        ("Loop of 1.05 caches", cycle(times(1.05))),
        ("Loop of 1.4 caches", cycle(times(1.4))),
        ("Loop of 3 caches", cycle(times(3.0))),
        ("Two loops", in_turn([(cycle(times(0.6)), times(1.2)), (cycle(times(1.3)), times(2.6))])),
        ("Zipf beside a loop", in_turn([(zipf(1.0, times(1.5), 1), 20), (cycle(times(1.4)), 15)])),
        ("Recent keys", recent()),
        ("Batches, read thrice", batches(times(0.8), 3)),
        ("Recent, then Zipf", in_turn([(recent(), reads / 4), (popular(), reads / 4)])),
        ("Recent, then a loop", in_turn([(recent(), reads / 4), (cycle(times(1.4)), reads / 4)])),
        ("A new hot set", moving(popular(), reads / 5)),
    ];
    loads.into_iter().map(|(name, keys)| (name, keys.take(reads).collect())).collect()
}

/// Ranks from 0, with the chance `1 / (rank + 1)^exponent`.
pub(crate) fn zipf(exponent: f64, keys: usize, seed: u64) -> Keys {
    let (mut rng, mut sum) = (Rng::with_seed(seed), 0.0);
    let sums: Vec<f64> = (1..=keys)
        .map(|rank| {
            sum += (rank as f64).powf(-exponent);
            sum
        })
        .collect();
    let draws = std::iter::repeat_with(move || rng.f64() * sum);
    Box::new(draws.map(move |draw| sums.partition_point(|&sum| sum < draw) as u64))
}

fn scan() -> Keys {
    Box::new(0..)
}

fn cycle(keys: usize) -> Keys {
    Box::new((0..keys as u64).cycle())
}

fn batches(keys: usize, passes: usize) -> Keys {
    Box::new((0..).map(move |at: usize| (at / (keys * passes) * keys + at % keys) as u64))
}

/// A share of the reads are of new keys. The others are of the last `span` of those, mostly the youngest.
fn recent(span: usize, new_share: f64, seed: u64) -> Keys {
    let (mut rng, mut newest) = (Rng::with_seed(seed), span as u64);
    Box::new(std::iter::repeat_with(move || {
        if rng.f64() < new_share {
            newest += 1;
            return newest;
        }
        newest - (rng.f64().powi(2) * span as f64) as u64
    }))
}

/// So many reads from each, round and round.
fn in_turn(mut parts: [(Keys, usize); 2]) -> Keys {
    let turns = parts.each_ref().map(|part| part.1).into_iter().enumerate();
    let turns = turns.flat_map(|(part, reads)| std::iter::repeat_n(part, reads)).cycle();
    Box::new(turns.map_while(move |part| Some(parts[part].0.next()? + part as u64 * APART)))
}

/// All keys are replaced after every `period` reads.
fn moving(keys: Keys, period: usize) -> Keys {
    Box::new(keys.enumerate().map(move |(at, key)| key + (at / period) as u64 * APART))
}
