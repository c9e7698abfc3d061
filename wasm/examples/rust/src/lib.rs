//! Loads the detector's component, with no WASI and nothing else to import.

use std::path::Path;

use wasmtime::component::{Component, Linker, ResourceAny};
use wasmtime::error::Context;
use wasmtime::{Config, Engine, Error, Result, Store, StoreLimits, StoreLimitsBuilder};

pub use self::exports::thumbup::detector::detector::{GuestTopK, Options};

wasmtime::component::bindgen!(in "../../wit");

/// A store with one instance of the component in it.
pub struct Sandbox {
    pub store: Store<StoreLimits>,
    bindings: Thumbup,
}

/// Compiling takes a while, so do it once for many sandboxes. Counting fuel slows the code down.
pub fn compile(file: &Path, counts_fuel: bool) -> Result<Component> {
    let engine = Engine::new(Config::new().consume_fuel(counts_fuel))?;
    Component::from_file(&engine, file).with_context(|| format!("cannot load {}", file.display()))
}

impl Sandbox {
    /// A call that runs out of memory or fuel traps, and the sandbox is then of no further use.
    pub fn new(component: &Component, memory_bytes: usize, fuel: Option<u64>) -> Result<Self> {
        let limits = StoreLimitsBuilder::new().memory_size(memory_bytes).trap_on_grow_failure(true);
        let mut store = Store::new(component.engine(), limits.build());
        store.limiter(|limits| limits);
        fuel.map_or(Ok(()), |fuel| store.set_fuel(fuel))?;
        let linker = Linker::new(component.engine());
        let bindings = Thumbup::instantiate(&mut store, component, &linker)?;
        Ok(Self { store, bindings })
    }

    /// The methods of `top-k`, and the store that each of them takes.
    pub fn top_k(&mut self) -> (GuestTopK<'_>, &mut Store<StoreLimits>) {
        (self.bindings.thumbup_detector_detector().top_k(), &mut self.store)
    }

    pub fn create(&mut self, options: Options) -> Result<ResourceAny> {
        let (top_k, store) = self.top_k();
        top_k.call_create(store, options)?.map_err(Error::msg)
    }

    pub fn add_all<K: AsRef<[u8]>>(&mut self, top: ResourceAny, keys: &[K]) -> Result<()> {
        let total = keys.iter().map(|key| key.as_ref().len()).sum();
        let (mut bytes, mut lengths) = (Vec::with_capacity(total), Vec::with_capacity(keys.len()));
        for key in keys {
            bytes.extend_from_slice(key.as_ref());
            lengths.push(u16::try_from(key.as_ref().len()).context("a key is too long")?);
        }
        let (top_k, store) = self.top_k();
        top_k.call_add_all(store, top, &bytes, &lengths)?.map_err(Error::msg)
    }
}

/// The defaults for everything but `k`.
pub fn options(k: u32) -> Options {
    Options { k, width: None, memory: None, depth: None, decay: None, min_count: None, seed: None }
}
