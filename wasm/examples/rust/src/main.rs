//! Prints the ten most frequent lines of its input: `hot-keys COMPONENT < FILE`.

use std::io::{BufRead, stdin};

use thumbup_wasmtime_example::{Sandbox, compile, options};
use wasmtime::{Error, Result};

const MEMORY_BYTES: usize = 16 << 20;
const BATCH_KEYS: usize = 1_000;
/// Enough for a batch of the longest keys.
const FUEL_PER_BATCH: u64 = 100_000_000;

fn main() -> Result<()> {
    let file = std::env::args_os().nth(1).ok_or(Error::msg("usage: hot-keys COMPONENT < FILE"))?;
    let component = compile(file.as_ref(), true)?;
    let mut sandbox = Sandbox::new(&component, MEMORY_BYTES, Some(FUEL_PER_BATCH))?;
    let top = sandbox.create(options(10))?;

    let mut lines = stdin().lock().lines().peekable();
    while lines.peek().is_some() {
        let mut keys = lines.by_ref().take(BATCH_KEYS).collect::<Result<Vec<_>, _>>()?;
        keys.retain(|key| !key.is_empty());
        sandbox.store.set_fuel(FUEL_PER_BATCH)?;
        sandbox.add_all(top, &keys)?;
    }

    let (top_k, store) = sandbox.top_k();
    for item in top_k.call_list(&mut *store, top)? {
        println!("{} {}", item.count, item.key.escape_ascii());
    }
    top.resource_drop(store)
}
