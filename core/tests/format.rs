//! One stream whose snapshot must be the same bytes everywhere. The wasm tests replay it too.

use thumbup_core::{Config, TopK};

const STORED: &[u8] = include_bytes!("data/format-1.snapshot");

fn replay() -> TopK {
    let config = Config::new(10).width(24).decay(0.8).min_count(2).seed(7);
    let mut parts = [TopK::new(config).unwrap(), TopK::new(config).unwrap()];
    let mut state = 1_u64;
    for step in 0..120_000 {
        state = state * 48_271 % 2_147_483_647;
        let id = (state >> 8) % (2 << (state % 12));
        let key = format!("{}{id}", "k".repeat(id as usize % 23));
        let weight = if step % 1_000 == 999 { state } else { 1 };
        parts[step / 60_000].add(key.as_bytes(), if step < 60_000 { 1 } else { weight }).unwrap();
        if step % 100_000 == 10_000 {
            parts[step / 60_000].fade();
        }
    }
    let [mut first, second] = parts;
    first.merge(&second).unwrap();
    first
}

#[test]
fn the_stream_gives_the_stored_bytes() {
    assert!(replay().to_bytes() == STORED);
}

#[test]
fn the_stored_snapshot_opens_whole() {
    let stored = TopK::from_bytes(STORED).unwrap();
    assert_eq!(stored.list().len(), 10);
    assert!(stored.list().iter().all(|item| stored.estimate(item.key) == item.count));
    assert!(stored.to_bytes() == STORED);
}
