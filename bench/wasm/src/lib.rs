//! Runs a stream through one detector without leaving wasm. `main.js` keeps the time.

#![cfg(target_arch = "wasm32")]

use std::hint::black_box;

use heavykeeper::{BucketedTopK, CuckooTopK};
use thumbup_core::{Config, TopK};
use wasm_bindgen::prelude::*;

const K: usize = 100;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;
}

fn milliseconds<D, T>(mut top: D, keys: &[T], add: impl Fn(&mut D, &T)) -> f64 {
    let start = now();
    keys.iter().for_each(|key| add(&mut top, key));
    black_box(top);
    now() - start
}

/// The time of ours, and then of each of the crate's variants at the depths and with the table
/// budget of the native benchmark. Keys are integers, or else strings of 16 bytes.
#[wasm_bindgen]
pub fn race(ids: &[u64], as_text: bool, table_bytes: usize) -> Vec<f64> {
    let text: String = ids.iter().map(|id| format!("post:{id:011}")).collect();
    let texts: Vec<&str> = (0..ids.len()).map(|index| &text[16 * index..][..16]).collect();

    let ours = TopK::new(Config::new(K).width((table_bytes - 16 * K) / 32)).unwrap_throw();
    let mut times = vec![match as_text {
        true => milliseconds(ours, &texts, |top, key| _ = top.add(key.as_bytes(), 1)),
        false => milliseconds(ours, ids, |top, id| _ = top.add(&id.to_le_bytes(), 1)),
    }];
    macro_rules! peer {
        ($variant:ident, $depths:expr, $lobby_cells:expr) => {
            for depth in $depths {
                let width = table_bytes / 16 / (depth + $lobby_cells);
                times.push(if as_text {
                    let top = $variant::<String>::with_seed(K, width, depth, 0.9, 1);
                    milliseconds(top, &texts, |top, key| top.add(*key, 1))
                } else {
                    let top = $variant::<u64>::with_seed(K, width, depth, 0.9, 1);
                    milliseconds(top, ids, |top, id| top.add(id, 1))
                });
            }
        };
    }
    use heavykeeper::TopK as RowsTopK;
    peer!(RowsTopK, [2, 4], 0);
    peer!(BucketedTopK, [4, 8], 0);
    peer!(CuckooTopK, [3, 4], 1);
    times
}
