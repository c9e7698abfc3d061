//! A detector as bytes. `n` is an unsigned LEB128 number, and all other numbers are little-endian.
//!
//! | Part | Holds |
//! |---|---|
//! | Header | `TUPK`, version `u8`, `k` n, width n, depth n, decay `f64`, minimum count n, seed `u64`, total n, adds until the next sampled one `u8` |
//! | `k` list slots | count n; unless that is 0, the key's length n and its bytes |
//! | `max(k, 16)` runner-up slots | count n; unless that is 0, the hash `u64` |
//! | Each bucket | a `u8` with a bit for each cell in use; for each of those, fingerprint `u16` and level n |
//! | Checksum | XXH3-64 of all the above, with seed 0 |
//!
//! A *level* is a cell's encoded count. A level below 16,384 is the count. Above, with
//! `a = level - 16384`, the count is `(256 + a % 256) << (6 + a / 256)`.
//!
//! With `h` the key's [hash](crate::hash), its bucket is `(h >> 32) * width >> 32`, and its
//! fingerprint is `min((h >> 16 & 0xffff) + 1, 0xffff)`.
//!
//! The version is 1, or 2 if any cell is [wide](crate::bucket). In version 2, the level `32512 + c`
//! marks the second half of cell `c`. That half has a number `s` in place of a fingerprint, and the
//! count is `8192 * s + level - 8192`, with the level of cell `c`.

use alloc::vec::Vec;

use xxhash_rust::xxh3::xxh3_64;

use crate::bucket::{Bucket, LANES};
use crate::ledger::{Entry, Ledger};
use crate::{Config, Error, TopK, hash};

const MAGIC: &[u8; 4] = b"TUPK";
/// Format 2 is format 1 with wide cells. It is written only if there are any, so that a reader that
/// knows only format 1 can read all other snapshots.
const NARROW: u8 = 1;
const WIDE: u8 = 2;
const CUT_SHORT: Error = Error::Snapshot("it is cut short");
const BAD_CELL: Error = Error::Snapshot("a cell is out of range");

impl TopK {
    /// The whole state, the seed included, as bytes that are the same on every platform.
    ///
    /// ```
    /// use thumbup_core::{Config, TopK};
    ///
    /// let mut top = TopK::new(Config::new(10))?;
    /// top.add(b"a", 3)?;
    /// assert_eq!(TopK::from_bytes(&top.to_bytes())?.list(), top.list());
    /// # Ok::<(), thumbup_core::Error>(())
    /// ```
    #[must_use]
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::from(MAGIC);
        out.push(if self.table.has_wide_cells() { WIDE } else { NARROW });
        for size in [self.k(), self.width(), self.depth()] {
            push_varint(&mut out, size as u64);
        }
        out.extend(self.config.decay.to_le_bytes());
        push_varint(&mut out, self.config.min_count);
        out.extend(self.config.seed.to_le_bytes());
        push_varint(&mut out, self.sampler.total);
        out.push(self.sampler.next_sample.saturating_sub(self.sampler.total) as u8);

        for (slot, entry) in self.ledger.entries().enumerate() {
            push_varint(&mut out, entry.count);
            match self.ledger.keys.get(slot) {
                _ if entry.count == 0 => {}
                Some(key) => {
                    push_varint(&mut out, key.len() as u64);
                    out.extend(key);
                }
                None => out.extend(entry.hash.to_le_bytes()),
            }
        }
        for bucket in &self.table.buckets {
            let used = || (0..LANES).filter(|&lane| bucket.levels[lane] > 0);
            out.push(used().fold(0, |mask, lane| mask | 1 << lane));
            for lane in used() {
                out.extend(bucket.fingerprints[lane].to_le_bytes());
                push_varint(&mut out, bucket.levels[lane].into());
            }
        }
        out.extend(xxh3_64(&out).to_le_bytes());
        out
    }

    /// Restores a detector, which then goes on exactly as the original would. Whatever the bytes,
    /// it allocates no more than about 80 times their length.
    ///
    /// # Errors
    /// If the bytes are damaged, or were written in a later format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        match bytes.strip_prefix(MAGIC) {
            None => return Err(Error::Snapshot("it does not start with TUPK")),
            Some([NARROW | WIDE, ..] | []) => {}
            Some([version, ..]) => return Err(Error::SnapshotVersion(*version)),
        }
        let (body, checksum) = bytes.split_last_chunk().ok_or(CUT_SHORT)?;
        if xxh3_64(body) != u64::from_le_bytes(*checksum) {
            return Err(Error::Snapshot("its checksum is wrong, so it is damaged or cut short"));
        }
        let mut input = Reader(body);
        let [_, _, _, _, version] = input.array()?;

        let config = Config::new(input.size()?)
            .width(input.size()?)
            .depth(input.size()?)
            .decay(f64::from_le_bytes(input.array()?))
            .min_count(input.varint()?)
            .seed(u64::from_le_bytes(input.array()?));
        let width = config.validate().map_err(|_| Error::Snapshot("a setting is out of range"))?;
        // Every slot and every bucket takes at least a byte.
        if input.0.len() < Ledger::capacity(config.k) + width {
            return Err(CUT_SHORT);
        }
        let mut top = Self::new(config)?;
        top.sampler.total = input.varint()?;
        top.sampler.next_sample =
            top.sampler.total.saturating_add(u8::from_le_bytes(input.array()?).into());
        top.read_ledger(&mut input)?;
        for bucket in &mut top.table.buckets {
            *bucket = input.bucket(config.depth)?;
        }
        if !input.0.is_empty() {
            return Err(Error::Snapshot("it goes on past its last bucket"));
        }
        top.table.survey();
        if version == NARROW && top.table.most_spans > 0 {
            return Err(BAD_CELL);
        }
        top.limits.update(&top.ledger, &top.table);
        Ok(top)
    }

    fn read_ledger(&mut self, input: &mut Reader<'_>) -> Result<(), Error> {
        for slot in 0..Ledger::capacity(self.k()) {
            let count = input.varint()?;
            if count == 0 {
                continue;
            }
            let hash = if slot < self.k() {
                let length = input.size()?;
                if length > Self::MAX_KEY_BYTES {
                    return Err(Error::Snapshot("a key is too long"));
                }
                self.ledger.keys[slot] = input.bytes(length)?.into();
                self.hash(&self.ledger.keys[slot])
            } else {
                u64::from_le_bytes(input.array()?) | hash::MARK
            };
            if self.ledger.find(hash).is_some() {
                return Err(Error::Snapshot("a key appears twice"));
            }
            self.ledger.put(slot, Entry { hash, count });
        }
        self.ledger.rerank();
        Ok(())
    }
}

/// Unsigned LEB128.
fn push_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn bytes(&mut self, length: usize) -> Result<&'a [u8], Error> {
        self.0.split_off(..length).ok_or(CUT_SHORT)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        self.bytes(N)?.try_into().map_err(|_| CUT_SHORT)
    }

    fn varint(&mut self) -> Result<u64, Error> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            let bits = u64::from(byte & 0x7f);
            if bits << shift >> shift != bits {
                break;
            }
            value |= bits << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Error::Snapshot("a number has more than 64 bits"))
    }

    /// A number too large for this platform is out of every range too.
    fn size(&mut self) -> Result<usize, Error> {
        Ok(self.varint()?.try_into().unwrap_or(usize::MAX))
    }

    fn bucket(&mut self, depth: usize) -> Result<Bucket, Error> {
        let [used] = self.array()?;
        let mut bucket = Bucket::default();
        for lane in (0..LANES).filter(|lane| used >> lane & 1 == 1) {
            let (fingerprint, level) = (u16::from_le_bytes(self.array()?), self.varint()?);
            let level = u16::try_from(level).ok().filter(|&level| level > 0 && lane < depth);
            bucket.set(lane, fingerprint, level.ok_or(BAD_CELL)?);
        }
        bucket.is_possible().then_some(bucket).ok_or(BAD_CELL)
    }
}
