//! One stream of adds, fades and a merge, whose snapshot must be the same bytes in every runtime.
//! `tests/runtimes/support/conformance.js` has it in JavaScript.

/// Both parts, merged.
pub(crate) const REPLAYED: &[u8] = include_bytes!("../data/format-1.snapshot");
/// That, merged with itself.
pub(crate) const DOUBLED: &[u8] = include_bytes!("../data/format-1-doubled.snapshot");

pub(crate) struct Step {
    /// Which of two detectors takes the add, and then perhaps fades.
    pub(crate) part: usize,
    pub(crate) key: String,
    pub(crate) weight: u64,
    pub(crate) fades: bool,
}

/// For detectors with `k` 10, width 24, decay 0.8, minimum count 2 and seed 7.
pub(crate) fn steps() -> impl Iterator<Item = Step> {
    let mut state = 1_u64;
    (0..120_000).map(move |step| {
        state = state * 48_271 % 2_147_483_647;
        let id = (state >> 8) % (2 << (state % 12));
        Step {
            part: step / 60_000,
            key: format!("{}{id}", "k".repeat(id as usize % 23)),
            weight: if step >= 60_000 && step % 1_000 == 999 { state } else { 1 },
            fades: step % 100_000 == 10_000,
        }
    })
}
