//! [`thumbup_core`]'s detector for JavaScript. This crate only translates: values are checked and
//! converted on the way in, and every refusal is thrown as an `Error`.
//!
//! Counts cross as JavaScript numbers, which are exact up to 2^53.

mod dashboard;
mod options;
mod values;

use js_sys::{Array, Object};
use wasm_bindgen::prelude::*;

use crate::values::{key_from_js, key_to_js, number, object, set, whole};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("types.d.ts");

/// Finds the `k` most frequent keys of a stream, in a fixed amount of memory.
#[wasm_bindgen]
pub struct TopK(thumbup_core::TopK);

#[wasm_bindgen]
impl TopK {
    /// An empty detector. Throws if an option is unknown or out of range.
    #[wasm_bindgen(constructor)]
    pub fn new(
        #[wasm_bindgen(unchecked_param_type = "Options")] options: &JsValue,
    ) -> Result<TopK, JsError> {
        Ok(Self(thumbup_core::TopK::new(options::parse(options)?)?))
    }

    /// Counts a key `weight` times, or once. Throws unless the weight is a whole number, 0 or more.
    #[wasm_bindgen(unchecked_return_type = "Added")]
    pub fn add(
        &mut self,
        #[wasm_bindgen(unchecked_param_type = "Key")] key: &JsValue,
        #[wasm_bindgen(unchecked_optional_param_type = "number")] weight: JsValue,
    ) -> Result<Object, JsError> {
        let weight = if weight.is_undefined() { 1 } else { whole("weight", &weight)? };
        let added = self.0.add(&key_from_js(key)?, weight)?;
        let result = object([("estimate", number(added.estimate)), ("hot", added.hot.into())]);
        if let Some(expelled) = added.expelled {
            set(&result, "expelled", &key_to_js(expelled));
        }
        Ok(result)
    }

    /// The hot keys, hottest first.
    #[wasm_bindgen(unchecked_return_type = "Item[]")]
    pub fn list(&self) -> Array {
        let items = self.0.list().into_iter();
        items
            .map(|item| object([("key", key_to_js(item.key)), ("count", number(item.count))]))
            .collect()
    }

    /// The estimated count of any key, hot or not.
    pub fn estimate(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Key")] key: &JsValue,
    ) -> Result<f64, JsError> {
        Ok(self.0.estimate(&key_from_js(key)?) as f64)
    }

    /// The sum of all weights, halved by each `fade`.
    pub fn total(&self) -> f64 {
        self.0.total() as f64
    }

    /// Halves every count. Call it on a timer to favour recent keys.
    pub fn fade(&mut self) {
        self.0.fade();
    }

    /// Adds another detector's counts to this one's. Throws if its shape or seed differs.
    pub fn merge(&mut self, other: &TopK) -> Result<(), JsError> {
        Ok(self.0.merge(&other.0)?)
    }

    /// The whole state, the seed included, as bytes that are the same in every runtime.
    #[wasm_bindgen(js_name = toBytes)]
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// Restores what `toBytes` saved. Throws if the bytes are damaged or from a later format.
    #[wasm_bindgen(js_name = fromBytes)]
    pub fn from_bytes(bytes: &[u8]) -> Result<TopK, JsError> {
        Ok(Self(thumbup_core::TopK::from_bytes(bytes)?))
    }

    /// The detector's shape, and the count from which a key is hot.
    #[wasm_bindgen(unchecked_return_type = "Settings")]
    pub fn settings(&self) -> Object {
        object([
            ("k", self.0.k().into()),
            ("width", self.0.width().into()),
            ("depth", self.0.depth().into()),
            ("minCount", number(self.0.min_count())),
        ])
    }
}
