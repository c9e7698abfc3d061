//! The streams, and their exact counts.

use std::collections::HashMap;
use std::path::Path;

use fastrand::Rng;

use crate::common::K;

const DISTINCT: usize = 1_000_000;

/// Which type the detectors get their keys in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Integer,
    Text,
}

pub(crate) struct Stream {
    pub(crate) name: String,
    pub(crate) form: Form,
    /// Each event's key as an integer: itself, or a number for its text.
    pub(crate) ids: Vec<u64>,
    /// In the text form, every event's key, end to end as in a parsed log.
    text: String,
    lengths: Vec<usize>,
    /// By the key's bytes.
    pub(crate) exact: HashMap<Vec<u8>, u64>,
    /// The count of the `K`th key.
    pub(crate) least: u64,
    /// The places in the top `K` that are left for the keys with that count.
    tied_places: usize,
    /// Whether the true top `K` is more than a draw among equals.
    pub(crate) has_top: bool,
}

impl Stream {
    fn new(name: &str, ids: Vec<u64>, text_of: Option<&dyn Fn(u64) -> String>) -> Self {
        let (mut text, mut lengths, mut counts) = (String::new(), Vec::new(), HashMap::new());
        for &id in &ids {
            *counts.entry(id).or_insert(0) += 1;
            if let Some(key) = text_of.map(|text_of| text_of(id)) {
                text.push_str(&key);
                lengths.push(key.len());
            }
        }
        let mut ranked: Vec<u64> = counts.values().copied().collect();
        ranked.sort_unstable_by(|a, b| b.cmp(a));
        let least = ranked[K.min(ranked.len()) - 1];
        let bytes = |id: u64| text_of.map_or(id.to_le_bytes().into(), |f| f(id).into_bytes());
        Self {
            name: name.into(),
            form: if text_of.is_some() { Form::Text } else { Form::Integer },
            exact: counts.into_iter().map(|(id, count)| (bytes(id), count)).collect(),
            has_top: least > 1 && ranked.len() >= K,
            tied_places: ranked.iter().take(K).filter(|&&count| count == least).count(),
            ids,
            text,
            lengths,
            least,
        }
    }

    /// How many of these keys are in the true top `K`. Those that tie for the last places fill only
    /// those, so they cannot make up for a heavier key that is missing.
    pub(crate) fn found<'a>(&self, keys: impl Iterator<Item = &'a [u8]> + Clone) -> usize {
        let counts = keys.map(|key| self.exact[key]);
        let tied = counts.clone().filter(|&count| count == self.least).count();
        counts.filter(|&count| count > self.least).count() + tied.min(self.tied_places)
    }

    pub(crate) fn texts(&self) -> Vec<&str> {
        let mut rest = self.text.as_str();
        let next = |&length: &usize| {
            let key;
            (key, rest) = rest.split_at(length);
            key
        };
        self.lengths.iter().map(next).collect()
    }
}

fn zipf(exponent: f64, events: usize, rng: &mut Rng) -> Vec<u64> {
    let mut sum = 0.0;
    let sums: Vec<f64> = (1..=DISTINCT)
        .map(|rank| {
            sum += (rank as f64).powf(-exponent);
            sum
        })
        .collect();
    let draws = std::iter::repeat_with(|| rng.f64() * sum);
    draws.take(events).map(|draw| sums.partition_point(|&sum| sum < draw) as u64).collect()
}

/// Made one at a time, since each takes a good deal of memory.
pub(crate) fn generated(events: usize, seed: u64) -> impl Iterator<Item = Stream> {
    let names = ["0.8", "1.0", "1.2"].into_iter().flat_map(|s| [(s, "integers"), (s, "strings")]);
    let zipfs = names.map(move |(exponent, form)| {
        let ids = zipf(exponent.parse().expect("a number"), events, &mut Rng::with_seed(seed));
        let text = |id| format!("post:{id:011}");
        Stream::new(&format!("Zipf {exponent}, {form}"), ids, (form == "strings").then_some(&text))
    });
    let others = [equally_hot, many_equally_hot, changing, scanned, pure_scan].into_iter();
    zipfs.chain(others.map(move |make| make(events, &mut Rng::with_seed(seed))))
}

fn equally_hot(events: usize, rng: &mut Rng) -> Stream {
    flat("150 equally hot in noise", 150, 0.5, events, rng)
}

/// Long enough for counts to outgrow a cell's lane.
fn many_equally_hot(events: usize, rng: &mut Rng) -> Stream {
    flat("400 equally hot, long", 400, 0.9, 6 * events, rng)
}

/// `share` of the events go to `hot` keys, and the rest to a million others.
fn flat(name: &str, hot: u64, share: f64, events: usize, rng: &mut Rng) -> Stream {
    let mut key =
        || if rng.f64() < share { rng.u64(..hot) } else { hot + rng.u64(..DISTINCT as u64) };
    Stream::new(name, (0..events).map(|_| key()).collect(), None)
}

fn changing(events: usize, rng: &mut Rng) -> Stream {
    let mut ids = zipf(1.0, events, rng);
    ids[events / 2..].iter_mut().for_each(|id| *id += DISTINCT as u64);
    Stream::new("Hot set changes midway", ids, None)
}

/// Every other eighth of the stream is keys that never come again.
fn scanned(events: usize, rng: &mut Rng) -> Stream {
    let mut ids = zipf(1.0, events, rng);
    for index in (0..events).filter(|index| index * 8 / events % 2 == 1) {
        ids[index] = (DISTINCT + index) as u64;
    }
    Stream::new("Zipf 1.0 with scans", ids, None)
}

fn pure_scan(events: usize, _: &mut Rng) -> Stream {
    Stream::new("Scan alone", (0..events as u64).collect(), None)
}

/// One key on each line; gzip if the name says so.
pub(crate) fn trace(path: &Path) -> anyhow::Result<Stream> {
    let (name, text) = crate::trace::read(path)?;
    let (mut keys, mut numbers) = (Vec::new(), HashMap::new());
    let ids = crate::trace::keys(&text)?.into_iter().map(|key| {
        *numbers.entry(key).or_insert_with(|| {
            keys.push(key);
            keys.len() as u64 - 1
        })
    });
    let ids: Vec<u64> = ids.collect();
    Ok(Stream::new(&name, ids, Some(&|id| keys[id as usize].into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spare_tie_does_not_make_up_for_a_missed_leader() {
        let stream = Stream::new("", (0..200).chain(0..10).collect(), None);
        let keys: Vec<_> = (3..103_u64).map(u64::to_le_bytes).collect();
        assert_eq!(stream.found(keys.iter().map(|key| &key[..])), 97);
    }
}
