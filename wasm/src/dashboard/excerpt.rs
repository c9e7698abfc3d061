//! A few buckets of the host's detector.

use js_sys::{Array, Float64Array, Object, Uint16Array};
use thumbup_core::excerpt::{self, Place};
use wasm_bindgen::prelude::*;

use super::values::{key_to_js, number, object, set};

/// Some buckets of a detector, and its seed.
#[wasm_bindgen]
pub struct Excerpt(excerpt::Excerpt);

#[wasm_bindgen]
impl Excerpt {
    /// Throws if the bytes are damaged.
    #[wasm_bindgen(constructor)]
    pub fn new(bytes: &[u8]) -> Result<Excerpt, JsError> {
        Ok(Self(excerpt::Excerpt::decode(bytes)?))
    }

    /// A copy of the cells, and of the ledger's entries that belong to them.
    #[wasm_bindgen(unchecked_return_type = "Contents")]
    pub fn contents(&self) -> Object {
        let (fingerprints, counts): (Vec<u16>, Vec<f64>) =
            self.0.cells().map(|cell| (cell.fingerprint, cell.count as f64)).unzip();
        let ledger = self.0.tracked().map(|entry| {
            object([
                ("key", entry.key.map(key_to_js).into()),
                ("bucket", entry.bucket.into()),
                ("fingerprint", entry.fingerprint.into()),
                ("count", number(entry.count)),
            ])
        });
        object([
            ("first", self.0.range().start.into()),
            ("fingerprints", Uint16Array::from(&fingerprints[..]).into()),
            ("counts", Float64Array::from(&counts[..]).into()),
            ("ledger", ledger.collect::<Array>().into()),
        ])
    }

    /// Where a key belongs, and if that is here, how it is counted.
    #[wasm_bindgen(unchecked_return_type = "Standing")]
    pub fn standing(&self, key: &[u8]) -> Object {
        let (bucket, fingerprint) = self.0.locate(key);
        let standing = object([("bucket", bucket.into()), ("fingerprint", fingerprint.into())]);
        if let Some((place, estimate)) = self.0.standing(key) {
            let place = match place {
                Place::Hot => "hot",
                Place::Listed => "listed",
                Place::RunnerUp => "runner-up",
                Place::Cell => "cell",
                Place::Absent => "absent",
            };
            set(&standing, "place", &place.into());
            set(&standing, "estimate", &number(estimate));
        }
        standing
    }
}
