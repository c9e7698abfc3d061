//! The constructor's options object. This checks types; the core checks ranges.

use js_sys::{Object, Reflect};
use thumbup_core::Config;
use wasm_bindgen::prelude::*;

use crate::values::{refusal, whole};

pub(crate) fn parse(options: &JsValue) -> Result<Config, JsError> {
    let fields = Object::try_from(options)
        .ok_or_else(|| refusal("options", "an object such as { k: 10 }", options))?;
    let get = |name: &str| Reflect::get(fields, &name.into()).unwrap_or_default();
    if !get("width").is_undefined() && !get("memory").is_undefined() {
        return Err(JsError::new("give width or memory, not both"));
    }

    let mut config = Config::new(size("k", &get("k"))?);
    for name in Object::keys(fields).iter().filter_map(|name| name.as_string()) {
        let value = get(&name);
        config = match name.as_str() {
            _ if value.is_undefined() => config,
            "k" => config,
            "width" => config.width(size(&name, &value)?),
            "memory" => config.memory(size(&name, &value)?),
            "depth" => config.depth(size(&name, &value)?),
            "decay" => {
                config.decay(value.as_f64().ok_or_else(|| refusal(&name, "a number", &value))?)
            }
            "minCount" => config.min_count(whole(&name, &value)?),
            "seed" => config.seed(seed(value)?),
            _ => return Err(JsError::new(&format!("there is no option {name}"))),
        };
    }
    Ok(config)
}

fn size(name: &str, value: &JsValue) -> Result<usize, JsError> {
    usize::try_from(whole(name, value)?).map_err(|_| refusal(name, "below 2^32", value))
}

fn seed(value: JsValue) -> Result<u64, JsError> {
    if value.is_bigint() {
        u64::try_from(value).map_err(|value| refusal("seed", "0 to 2^64 - 1", &value))
    } else {
        whole("seed", &value)
    }
}
