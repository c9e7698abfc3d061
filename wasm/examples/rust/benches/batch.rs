//! Batch adds under wasmtime against native ones, with packing and copying. Prints Markdown.

use std::hint::black_box;
use std::time::Instant;

use thumbup_core::{Config, TopK};
use thumbup_wasmtime_example::{Options, Sandbox, compile, options};
use wasmtime::{Error, Result};

const EVENTS: usize = 2_000_000;
const BATCH_KEYS: usize = 1_000;
const ROUNDS: usize = 9;
const WIDTH: u32 = 2_048;

fn seconds(run: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    run().map(|()| start.elapsed().as_secs_f64())
}

fn main() -> Result<()> {
    // A rank's chance is about 1 / rank.
    let mut rng = fastrand::Rng::with_seed(1);
    let text: String =
        (0..EVENTS).map(|_| format!("post:{:011}", 1e6_f64.powf(rng.f64()) as u64)).collect();
    let keys: Vec<&[u8]> = text.as_bytes().chunks(16).collect();
    let lengths = [16; BATCH_KEYS];

    for (name, fuel, is_packed) in [
        ("Batch add under wasmtime", None, false),
        ("The same with fuel", Some(u64::MAX), false),
        ("The same without fuel, on keys that already lie end to end", None, true),
    ] {
        let component = compile("../../dist/thumbup.component.wasm".as_ref(), fuel.is_some())?;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let mut native = TopK::new(Config::new(100).width(WIDTH as usize))?;
            let native = seconds(|| {
                Ok(keys.chunks(BATCH_KEYS).try_for_each(|k| black_box(&mut native).add_all(k))?)
            })?;
            let mut sandbox = Sandbox::new(&component, 16 << 20, fuel)?;
            let top = sandbox.create(Options { width: Some(WIDTH), ..options(100) })?;
            let guest = seconds(|| {
                if !is_packed {
                    return keys.chunks(BATCH_KEYS).try_for_each(|k| sandbox.add_all(top, k));
                }
                let (top_k, store) = sandbox.top_k();
                text.as_bytes().chunks(16 * BATCH_KEYS).try_for_each(|bytes| {
                    top_k.call_add_all(&mut *store, top, bytes, &lengths)?.map_err(Error::msg)
                })
            })?;
            rounds.push((native / guest, guest * 1e9 / EVENTS as f64));
        }
        rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ratio, nanoseconds) = rounds[ROUNDS / 2];
        println!("| {name}, against native | {ratio:.2} ({nanoseconds:.1} ns a key) |");
    }
    Ok(())
}
