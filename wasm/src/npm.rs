//! The lower half of the npm package; `npm/src` is the upper, and checks the arguments.
//!
//! Passing a string to wasm-bindgen allocates, and building an object calls back into JavaScript,
//! and either costs many times what an add does. So keys and answers go through one fixed buffer,
//! the inbox, which JavaScript reads and writes between calls.

use std::cell::RefCell;

use thumbup_core::{CachePolicy, Freshness, Origin, Replacement, TopK};
use wasm_bindgen::prelude::*;

use crate::arguments::{Options, add_packed};

// `npm/src/inbox.ts` has the same layout: keys end to end, and then a `u16` length for each.
const KEY_BYTES: usize = 32 * 1024;
const BATCH_KEYS: usize = 1024;

thread_local! {
    static INBOX: RefCell<[u8; KEY_BYTES + 2 * BATCH_KEYS]> =
        const { RefCell::new([0; KEY_BYTES + 2 * BATCH_KEYS]) };
}

/// Where the inbox is in the module's memory.
#[wasm_bindgen(js_name = inboxAddress)]
pub fn inbox_address() -> *mut u8 {
    INBOX.with(RefCell::as_ptr).cast()
}

/// A detector. Methods that take a `length` find their key at the start of the inbox.
#[wasm_bindgen]
pub struct Detector(TopK);

#[wasm_bindgen]
impl Detector {
    /// Throws if a setting is out of range.
    #[wasm_bindgen(constructor)]
    pub fn new(
        k: u32,
        width: Option<u32>,
        memory: Option<u32>,
        depth: Option<u32>,
        decay: Option<f64>,
        min_count: Option<u64>,
        seed: Option<u64>,
    ) -> Result<Detector, JsError> {
        let options = Options { k, width, memory, depth, decay, min_count, seed };
        options.detector().map(Self).map_err(|cause| JsError::new(&cause))
    }

    /// Returns the estimate. The inbox then holds a byte that is 0 for a cold key, 1 for a hot one
    /// and 2 for one that expelled another, whose `u16` length and text follow.
    pub fn add(&mut self, length: usize, weight: f64) -> f64 {
        INBOX.with_borrow_mut(|inbox| {
            let added = self.0.add(&inbox[..length], weight as u64).unwrap_throw();
            inbox[0] = added.hot.into();
            if let Some(key) = added.expelled {
                inbox[0] = 2;
                inbox[1..3].copy_from_slice(&(key.len() as u16).to_le_bytes());
                inbox[3..][..key.len()].copy_from_slice(key);
            }
            added.estimate as f64
        })
    }

    /// Counts the batch in the inbox.
    #[wasm_bindgen(js_name = addAll)]
    pub fn add_all(&mut self, keys: usize, bytes: usize) {
        INBOX.with_borrow(|inbox| {
            let lengths = inbox[KEY_BYTES..].as_chunks().0[..keys].iter();
            let lengths = lengths.copied().map(u16::from_le_bytes);
            add_packed(&mut self.0, &inbox[..bytes], lengths).unwrap_throw();
        });
    }

    /// For each hot key, its count as an `f64`, its length as a `u16`, and its text.
    pub fn list(&self) -> Vec<u8> {
        let mut packed = Vec::new();
        for item in self.0.list() {
            packed.extend((item.count as f64).to_le_bytes());
            packed.extend((item.key.len() as u16).to_le_bytes());
            packed.extend(item.key);
        }
        packed
    }

    /// [`TopK::estimate`]
    pub fn estimate(&self, length: usize) -> f64 {
        INBOX.with_borrow(|inbox| self.0.estimate(&inbox[..length])) as f64
    }

    /// [`TopK::is_hot`]
    #[wasm_bindgen(js_name = isHot)]
    pub fn is_hot(&self, length: usize) -> bool {
        INBOX.with_borrow(|inbox| self.0.is_hot(&inbox[..length]))
    }

    /// [`TopK::total`]
    pub fn total(&self) -> f64 {
        self.0.total() as f64
    }

    /// [`TopK::memory_bytes`]
    #[wasm_bindgen(js_name = memoryBytes)]
    pub fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }

    /// [`TopK::fade`]
    pub fn fade(&mut self) {
        self.0.fade();
    }

    /// [`TopK::merge`]
    pub fn merge(&mut self, other: &Detector) -> Result<(), JsError> {
        Ok(self.0.merge(&other.0)?)
    }

    /// [`TopK::to_bytes`]
    #[wasm_bindgen(js_name = toBytes)]
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// [`TopK::from_bytes`]
    #[wasm_bindgen(js_name = fromBytes)]
    pub fn from_bytes(bytes: &[u8]) -> Result<Detector, JsError> {
        Ok(Self(TopK::from_bytes(bytes)?))
    }
}

/// A [`Replacement`].
#[wasm_bindgen]
pub struct Slots(Replacement);

#[wasm_bindgen]
impl Slots {
    /// [`Replacement::new`]
    #[wasm_bindgen(constructor)]
    pub fn new(entries: f64, bytes: Option<f64>, is_hot_only: bool, seed: u64) -> Slots {
        let policy = Replacement::new(entries as u64, bytes.map(|bytes| bytes as u64), seed);
        Self(if is_hot_only { policy.hot_only() } else { policy })
    }

    /// For the key at the start of the inbox.
    pub fn insert(&mut self, length: usize, bytes: f64, reads: u32) -> Option<u32> {
        INBOX.with_borrow(|inbox| self.0.insert(&inbox[..length], bytes as u64, reads))
    }

    /// [`Replacement::hit`]
    pub fn hit(&mut self, slot: u32) {
        self.0.hit(slot, 1);
    }

    /// [`Replacement::resize`]
    pub fn resize(&mut self, slot: u32, bytes: f64) -> bool {
        self.0.resize(slot, bytes as u64)
    }

    /// [`Replacement::remove`]
    pub fn remove(&mut self, slot: u32) {
        self.0.remove(slot);
    }

    /// [`Replacement::evict`]
    pub fn evict(&mut self) -> Option<u32> {
        self.0.evict(|_| 0)
    }
}

/// [`CachePolicy::stores`]
#[wasm_bindgen]
pub fn stores(is_write: bool, hot: bool, present: bool) -> bool {
    let origin = if is_write { Origin::Write } else { Origin::Read { hot } };
    CachePolicy::default().stores(origin, present)
}

/// 0 to 3, from fresh to expired, by a [`CachePolicy`] with the first four arguments.
#[wasm_bindgen]
pub fn freshness(
    fresh_ms: f64,
    usable_ms: f64,
    keep_ms: f64,
    jitter_percent: u8,
    since_ms: f64,
    random: u32,
    now_ms: f64,
) -> u8 {
    let mut policy = CachePolicy::default();
    (policy.fresh_ms, policy.usable_ms) = (fresh_ms as u64, usable_ms as u64);
    (policy.keep_ms, policy.jitter_percent) = (keep_ms as u64, jitter_percent);
    match policy.lifetime(since_ms as u64, random).freshness(now_ms as u64) {
        Freshness::Fresh => 0,
        Freshness::Refresh => 1,
        Freshness::Stale => 2,
        Freshness::Expired => 3,
    }
}
