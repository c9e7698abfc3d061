//! A detector's insides as typed arrays: a few copies, where objects would cost a call for each cell.

use js_sys::{Float64Array, Object, Uint8Array, Uint16Array, Uint32Array};
use thumbup_core::TopK;

use crate::values::object;

/// The `Buckets` of `types.d.ts`.
pub(crate) fn columns(top: &TopK) -> Object {
    let (fingerprints, counts): (Vec<u16>, Vec<f64>) =
        top.buckets().flatten().map(|cell| (cell.fingerprint, cell.count as f64)).unzip();
    object([
        ("fingerprints", Uint16Array::from(&fingerprints[..]).into()),
        ("counts", Float64Array::from(&counts[..]).into()),
        ("ledger", ledger(top).into()),
    ])
}

fn ledger(top: &TopK) -> Object {
    let (fingerprints, counts, buckets, hot): (Vec<u16>, Vec<f64>, Vec<u32>, Vec<u8>) = top
        .tracked()
        .map(|entry| {
            let hot = entry.key.is_some_and(|key| top.is_hot(key));
            (entry.fingerprint, entry.count as f64, entry.bucket as u32, u8::from(hot))
        })
        .collect();
    object([
        ("fingerprints", Uint16Array::from(&fingerprints[..]).into()),
        ("counts", Float64Array::from(&counts[..]).into()),
        ("buckets", Uint32Array::from(&buckets[..]).into()),
        ("hot", Uint8Array::from(&hot[..]).into()),
    ])
}
