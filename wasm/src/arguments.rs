//! Arguments that arrive in the same form from JavaScript and from a component's host.

use thumbup_core::{Config, TopK};

pub(crate) struct Options {
    pub(crate) k: u32,
    pub(crate) width: Option<u32>,
    pub(crate) memory: Option<u32>,
    pub(crate) depth: Option<u32>,
    pub(crate) decay: Option<f64>,
    pub(crate) min_count: Option<u64>,
    pub(crate) seed: Option<u64>,
}

impl Options {
    pub(crate) fn detector(self) -> Result<TopK, String> {
        let config = Config::new(self.k as usize);
        let config = match (self.width, self.memory) {
            (Some(_), Some(_)) => return Err("give width or memory, not both".into()),
            (Some(width), None) => config.width(width as usize),
            (None, Some(memory)) => config.memory(memory as usize),
            (None, None) => config,
        };
        let config = self.depth.map_or(config, |depth| config.depth(depth as usize));
        let config = self.decay.map_or(config, |decay| config.decay(decay));
        let config = self.min_count.map_or(config, |count| config.min_count(count));
        let config = self.seed.map_or(config, |seed| config.seed(seed));
        TopK::new(config).map_err(|error| error.to_string())
    }
}

/// Counts keys that lie end to end, so that a batch crosses into the module as two copies.
pub(crate) fn add_packed(
    top: &mut TopK,
    mut keys: &[u8],
    lengths: impl Iterator<Item = u16>,
) -> Result<(), String> {
    const MISMATCH: &str = "the lengths do not add up to the keys' bytes";
    // Plain adds are as quick as `add_all` here: wasm cannot prefetch.
    for length in lengths {
        let key = keys.split_off(..usize::from(length)).ok_or(MISMATCH)?;
        top.add(key, 1).map_err(|error| error.to_string())?;
    }
    if keys.is_empty() { Ok(()) } else { Err(MISMATCH.into()) }
}
