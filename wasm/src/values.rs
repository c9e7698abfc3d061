//! Single values, to and from JavaScript.

use js_sys::{Number, Object, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    // JavaScript does the formatting, which keeps Rust's float printer out of the binary.
    #[wasm_bindgen(js_name = String, catch)]
    fn describe(value: &JsValue) -> Result<String, JsValue>;
}

/// The error for a value that is not what `name` has to be.
pub(crate) fn refusal(name: &str, expected: &str, value: &JsValue) -> JsError {
    let text = describe(value).unwrap_or_else(|_| "an object".into());
    let quote = if value.is_string() { "\"" } else { "" };
    JsError::new(&format!("{name} must be {expected}, not {quote}{text}{quote}"))
}

/// A number that is a whole number exactly. Nothing is coerced or rounded.
pub(crate) fn whole(name: &str, value: &JsValue) -> Result<u64, JsError> {
    value
        .as_f64()
        .filter(|number| (0.0..=Number::MAX_SAFE_INTEGER).contains(number) && number.fract() == 0.0)
        .map(|number| number as u64)
        .ok_or_else(|| refusal(name, "a whole number from 0 to 2^53 - 1", value))
}

pub(crate) fn number(count: u64) -> JsValue {
    JsValue::from_f64(count as f64)
}

pub(crate) fn key_from_js(key: &JsValue) -> Result<Vec<u8>, JsError> {
    key.as_string()
        .map(String::into_bytes)
        .or_else(|| key.dyn_ref().map(Uint8Array::to_vec))
        .ok_or_else(|| refusal("a key", "a string or a Uint8Array", key))
}

pub(crate) fn key_to_js(key: &[u8]) -> JsValue {
    str::from_utf8(key).map_or_else(|_| Uint8Array::from(key).into(), JsValue::from_str)
}

pub(crate) fn object<const N: usize>(fields: [(&str, JsValue); N]) -> Object {
    let object = Object::new();
    for (name, value) in fields {
        set(&object, name, &value);
    }
    object
}

pub(crate) fn set(object: &Object, name: &str, value: &JsValue) {
    Reflect::set(object, &name.into(), value).expect_throw("a new object takes any field");
}
