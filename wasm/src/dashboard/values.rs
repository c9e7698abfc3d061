//! Values for JavaScript.

use js_sys::{Object, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;

pub(super) fn number(count: u64) -> JsValue {
    JsValue::from_f64(count as f64)
}

pub(super) fn key_to_js(key: &[u8]) -> JsValue {
    str::from_utf8(key).map_or_else(|_| Uint8Array::from(key).into(), JsValue::from_str)
}

pub(super) fn object<const N: usize>(fields: [(&str, JsValue); N]) -> Object {
    let object = Object::new();
    for (name, value) in fields {
        set(&object, name, &value);
    }
    object
}

pub(super) fn set(object: &Object, name: &str, value: &JsValue) {
    Reflect::set(object, &name.into(), value).expect_throw("a new object takes any field");
}
