//! A stream of lines, kept so that detectors can be tried on it and scored against exact counts.

use hashbrown::HashTable;
use js_sys::{Array, Object};
use thumbup_core::{Config, TopK};
use wasm_bindgen::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::values::{key_to_js, number, object};

const MAX_LINES: usize = 50_000_000;
const MAX_DISTINCT: usize = 12_000_000;
const MAX_TEXT_BYTES: usize = 500_000_000;
const BATCH: usize = 4_096;
const POINTER_AND_COUNT_BYTES: usize = 12;

/// Each distinct key once, under a number.
#[derive(Default)]
struct Keys {
    text: Vec<u8>,
    /// Where each key's text ends.
    ends: Vec<u32>,
}

impl Keys {
    fn get(&self, id: u32) -> &[u8] {
        let start = id.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start as usize..self.ends[id as usize] as usize]
    }
}

/// One key on each line. Blank lines, and blanks around a key, do not count.
#[wasm_bindgen]
#[derive(Default)]
pub struct Lab {
    keys: Keys,
    index: HashTable<u32>,
    counts: Vec<u32>,
    stream: Vec<u32>,
    /// The line that the last chunk ended in, up to just past the longest key.
    unfinished: Vec<u8>,
    skipped: usize,
}

#[wasm_bindgen]
impl Lab {
    /// An empty stream.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next bytes, which may end within a line. Throws past a limit.
    pub fn push(&mut self, chunk: &[u8]) -> Result<(), JsError> {
        let mut line = std::mem::take(&mut self.unfinished);
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let text = piece.strip_suffix(b"\n").or(piece.strip_suffix(b"\r"));
            let room = TopK::MAX_KEY_BYTES + 1 - line.len();
            line.extend(text.unwrap_or(piece).iter().take(room));
            if text.is_some() {
                self.count(&line)?;
                line.clear();
            }
        }
        self.unfinished = line;
        Ok(())
    }

    /// Ends the last line, and says what the stream holds.
    #[wasm_bindgen(unchecked_return_type = "Tally")]
    pub fn finish(&mut self) -> Result<Object, JsError> {
        self.push(b"\n")?;
        let exact_bytes = self.keys.text.len() + POINTER_AND_COUNT_BYTES * self.counts.len();
        Ok(object([
            ("lines", self.stream.len().into()),
            ("distinct", self.counts.len().into()),
            ("skipped", self.skipped.into()),
            ("exactBytes", exact_bytes.into()),
        ]))
    }

    /// Runs a new detector over the stream. Throws if an option is out of range.
    #[wasm_bindgen(unchecked_return_type = "Score")]
    pub fn run(&self, k: usize, memory: usize, decay: f64) -> Result<Object, JsError> {
        let mut top = TopK::new(Config::new(k).memory(memory).decay(decay))?;
        for ids in self.stream.chunks(BATCH) {
            top.add_all(&ids.iter().map(|&id| self.keys.get(id)).collect::<Vec<_>>())?;
        }

        let truth = self.leaders(top.k());
        let lowest = truth.last().map_or(0, |&id| self.counts[id as usize]);
        let (list, mut found, mut error) = (top.list(), 0_u32, 0.0);
        for item in &list {
            let exact = self.find(item.key).map_or(0, |id| self.counts[id as usize]);
            found += u32::from(exact >= lowest);
            error += item.count.abs_diff(exact.into()) as f64 / f64::from(exact);
        }
        let keys = truth.iter().map(|&id| {
            let key = self.keys.get(id);
            object([
                ("key", key_to_js(key)),
                ("count", self.counts[id as usize].into()),
                ("estimate", number(top.estimate(key))),
                ("listed", top.is_hot(key).into()),
            ])
        });
        Ok(object([
            ("found", found.into()),
            ("wanted", truth.len().into()),
            ("error", (error / list.len().max(1) as f64).into()),
            ("memoryBytes", top.memory_bytes().into()),
            ("keys", keys.collect::<Array>().into()),
        ]))
    }

    fn leaders(&self, k: usize) -> Vec<u32> {
        let mut best = std::collections::BinaryHeap::new();
        for (id, &count) in (0..).zip(&self.counts) {
            best.push((std::cmp::Reverse(count), id));
            if best.len() > k {
                best.pop();
            }
        }
        best.into_sorted_vec().into_iter().map(|(_, id)| id).collect()
    }

    fn find(&self, key: &[u8]) -> Option<u32> {
        self.index.find(xxh3_64(key), |&id| self.keys.get(id) == key).copied()
    }

    fn count(&mut self, line: &[u8]) -> Result<(), JsError> {
        let key = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        if line.len() > TopK::MAX_KEY_BYTES {
            self.skipped += 1;
        } else if !key.is_empty() {
            let id = self.find(key).map_or_else(|| self.insert(key), Ok)?;
            within(self.stream.len() < MAX_LINES, "50 million lines")?;
            self.counts[id as usize] += 1;
            self.stream.push(id);
        }
        Ok(())
    }

    fn insert(&mut self, key: &[u8]) -> Result<u32, JsError> {
        within(self.counts.len() < MAX_DISTINCT, "12 million distinct keys")?;
        within(self.keys.text.len() + key.len() <= MAX_TEXT_BYTES, "500 MB of distinct keys")?;
        let id = self.counts.len() as u32;
        self.keys.text.extend(key);
        self.keys.ends.push(self.keys.text.len() as u32);
        self.counts.push(0);
        self.index.insert_unique(xxh3_64(key), id, |&id| xxh3_64(self.keys.get(id)));
        Ok(id)
    }
}

fn within(holds: bool, limit: &str) -> Result<(), JsError> {
    holds.then_some(()).ok_or_else(|| JsError::new(&["the lab takes at most ", limit].concat()))
}
