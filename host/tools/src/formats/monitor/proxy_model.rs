//! What `thumbup proxy` would do with each command of a capture, by the rules in `host/proxy/src/cache`.
//!
//! A capture does not show the size of replies, so no large value is hot sooner.

use foldhash::{HashMap, HashSet};
use thumbup_core::{Config, TopK};
use thumbup_redis::{Command, Use};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::call::Call;
use crate::cache_model::Read;

const HOT_COMMANDS: usize = 4_096;
/// The proxy's default `--min-rate`. A count that halves each second rises to twice the rate.
const MIN_COUNT: u64 = 2 * 50;
/// A command on a hot key is cached from this count.
const MIN_REPEATS: u64 = 3;
const MAX_KEYS: usize = 128;
/// The commands whose arguments after the first so many are cached one by one.
const LISTS: [(&[u8], usize); 5] =
    [(b"MGET", 1), (b"HMGET", 2), (b"ZMSCORE", 2), (b"SMISMEMBER", 2), (b"GEOPOS", 2)];
const SECOND_US: i64 = 1_000_000;
const REFRESH_US: i64 = SECOND_US * 4 / 5;
const WORTHWHILE_HITS: u32 = 2;
const MAX_WASTED_FILLS: u8 = 3;
/// A client's commands that follow each other so soon have come in one pipeline.
const PIPELINE_GAP_US: i64 = 15;
/// Keys share so many counters of their writes.
const STRIPES: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Redis has been asked to track its keys, and the next read fills it.
    Asked,
    Filled,
    /// Its keys change too often, and it is left alone for a second.
    Passing,
}

struct Entry {
    stage: Stage,
    since_us: i64,
    writes: u64,
    hits: u32,
    wasted: u8,
}

#[derive(Default)]
struct Pipeline {
    client: u64,
    last_us: i64,
    hits: u64,
    /// It has a command for Redis, and so none is a hit.
    is_mixed: bool,
    /// It has begun a transaction, which is cached if all of it comes together.
    has_multi: bool,
}

pub(super) struct ProxyModel {
    pipeline: Pipeline,
    /// Reads that were counted as hits before their pipeline turned out to be mixed.
    false_hits: u64,
    top: TopK,
    second: i64,
    entries: HashMap<u64, Entry>,
    writes: Vec<u64>,
    flushes: u64,
    /// The clients that are in a transaction, or prepare one.
    transacting: HashSet<Vec<u8>>,
}

impl ProxyModel {
    pub(super) fn new() -> Self {
        let top = TopK::new(Config::new(HOT_COMMANDS).min_count(MIN_COUNT)).expect("a valid shape");
        let (pipeline, false_hits, second, entries, flushes, transacting) = Default::default();
        Self {
            pipeline,
            false_hits,
            top,
            second,
            entries,
            writes: vec![0; STRIPES],
            flushes,
            transacting,
        }
    }

    pub(super) fn serve(&mut self, call: &Call) -> Read {
        let client = xxh3_64(call.client);
        let pipeline = &mut self.pipeline;
        if pipeline.client != client || call.unix_us - pipeline.last_us > PIPELINE_GAP_US {
            *pipeline = Pipeline { client, ..Pipeline::default() };
        }
        pipeline.last_us = call.unix_us;
        let is_multi = *call.name() == *b"MULTI" && !self.transacting.contains(call.client);
        let is_bracket = is_multi || pipeline.has_multi && *call.name() == *b"EXEC";
        pipeline.has_multi = is_multi || pipeline.has_multi && !is_bracket;
        let read = self.serve_alone(call);
        let pipeline = &mut self.pipeline;
        if is_bracket {
            return read;
        }
        if read != Read::Hit {
            pipeline.is_mixed = true;
            self.false_hits += std::mem::take(&mut pipeline.hits);
            return read;
        }
        if pipeline.is_mixed {
            return Read::Passed;
        }
        pipeline.hits += 1;
        // Only the sum matters, so later hits make up for them.
        let left = self.false_hits.checked_sub(1);
        self.false_hits = left.unwrap_or(0);
        if left.is_some() { Read::Passed } else { Read::Hit }
    }

    fn serve_alone(&mut self, call: &Call) -> Read {
        self.advance(call.unix_us / SECOND_US);
        let stripe = |key: &[u8]| xxh3_64(key) as usize % STRIPES;
        match &*call.name() {
            b"MULTI" | b"WATCH" => _ = self.transacting.insert(call.client.into()),
            b"EXEC" | b"DISCARD" | b"UNWATCH" | b"RESET" => {
                _ = self.transacting.remove(call.client)
            }
            b"FLUSHALL" | b"FLUSHDB" | b"SWAPDB" => self.flushes += 1,
            _ => {}
        }
        let written = call.keys.iter().filter(|(_, kind)| *kind != Use::Read);
        written.for_each(|(key, _)| self.writes[stripe(key)] += 1);
        if !call.command.is_some_and(Command::is_cacheable)
            || call.keys.len() > MAX_KEYS
            || self.transacting.contains(call.client) && !self.pipeline.has_multi
        {
            return Read::Passed;
        }
        let version = |key: &[u8]| self.writes[stripe(key)] + self.flushes;
        let (arguments, first_key) = (&call.arguments, call.keys.first().map(|(key, _)| &key[..]));
        let list =
            LISTS.iter().find(|(name, head)| **name == *call.name() && arguments.len() > head + 1);
        let of_key = first_key.map(|key| digest([key, call.database]));
        let parts = list.into_iter().flat_map(|&(_, head)| {
            arguments[head..].iter().map(move |part| {
                let named =
                    arguments[..head].iter().chain([part, &call.database]).map(|it| &it[..]);
                (
                    digest(named),
                    of_key.filter(|_| head > 1),
                    version(if head > 1 { arguments[1] } else { part }),
                )
            })
        });
        let parts = Vec::from_iter(parts);
        let is_partial = list.is_none() && call.keys.len() == 1 && arguments.len() > 2;
        let whole = digest(arguments.iter().chain([&call.database]).map(|it| &it[..]));
        let writes = call.keys.iter().map(|(key, _)| version(key)).sum();
        let read = self.read((whole, of_key.filter(|_| is_partial), writes), call.unix_us);
        if read != Read::Passed || parts.is_empty() {
            return read;
        }
        let misses = parts.into_iter().filter(|&part| self.read(part, call.unix_us) != Read::Hit);
        if misses.count() == 0 { Read::Hit } else { Read::Passed }
    }

    fn advance(&mut self, second: i64) {
        if second > self.second {
            (0..(second - self.second).min(u64::BITS.into())).for_each(|_| self.top.fade());
            self.second = second;
            self.entries.retain(|_, entry| entry.since_us / SECOND_US + 2 >= second);
        }
    }

    /// Takes a command, the key that can make it hot, and the version of its keys.
    fn read(&mut self, (command, key, writes): (u64, Option<u64>, u64), now_us: i64) -> Read {
        let mut count = |id: u64| {
            self.top.add(&id.to_le_bytes(), 1).map(|it| (it.hot, it.estimate)).expect("a short key")
        };
        let ((is_hot, repeats), is_key_hot) = (count(command), key.is_some_and(|key| count(key).0));
        let is_hot = is_hot || is_key_hot && repeats >= MIN_REPEATS;
        let (stage, wasted) = match self.entries.get_mut(&command) {
            // Redis is asked only once to track a key.
            None if is_key_hot && is_hot => (Stage::Filled, 0),
            None if is_hot => (Stage::Asked, 0),
            None => return Read::Passed,
            Some(entry) => {
                let (age_us, is_unchanged) = (now_us - entry.since_us, entry.writes == writes);
                let was_worthwhile = entry.hits >= WORTHWHILE_HITS;
                let is_busy = was_worthwhile
                    && i64::from(entry.hits) * 2 * SECOND_US >= MIN_COUNT as i64 * age_us;
                match entry.stage {
                    Stage::Passing if age_us < SECOND_US => return Read::Passed,
                    Stage::Filled if is_unchanged && age_us < REFRESH_US => {
                        entry.hits += 1;
                        return Read::Hit;
                    }
                    _ if !is_hot && !is_busy => return Read::Passed,
                    Stage::Passing => (Stage::Asked, entry.wasted - 1),
                    _ if is_unchanged => {
                        (Stage::Filled, if was_worthwhile { 0 } else { entry.wasted })
                    }
                    _ if was_worthwhile => (Stage::Asked, 0),
                    _ if entry.wasted + 1 < MAX_WASTED_FILLS => (Stage::Asked, entry.wasted + 1),
                    _ => (Stage::Passing, MAX_WASTED_FILLS),
                }
            }
        };
        self.entries.insert(command, Entry { stage, since_us: now_us, writes, hits: 0, wasted });
        if stage == Stage::Filled { Read::Inserted } else { Read::Passed }
    }
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut all = Xxh3Default::new();
    for part in parts {
        all.update(&part.len().to_le_bytes());
        all.update(part);
    }
    all.digest()
}
