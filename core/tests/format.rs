//! Snapshots that are checked in, which every runtime and every later release must match.

mod conformance;

use thumbup_core::{Config, TopK};

use self::conformance::{DOUBLED, REPLAYED};

#[test]
fn the_stream_gives_the_stored_bytes() {
    let config = Config::new(10).width(24).decay(0.8).min_count(2).seed(7);
    let mut parts = [TopK::new(config).unwrap(), TopK::new(config).unwrap()];
    for step in conformance::steps() {
        parts[step.part].add(step.key.as_bytes(), step.weight).unwrap();
        if step.fades {
            parts[step.part].fade();
        }
    }
    let [mut first, second] = parts;
    first.merge(&second).unwrap();
    assert!(first.to_bytes() == REPLAYED);
    first.merge(&TopK::from_bytes(REPLAYED).unwrap()).unwrap();
    assert!(first.to_bytes() == DOUBLED);
}

#[test]
fn the_stored_snapshot_opens_whole() {
    let stored = TopK::from_bytes(REPLAYED).unwrap();
    assert_eq!(stored.list().len(), 10);
    assert!(stored.list().iter().all(|item| stored.estimate(item.key) == item.count));
    assert!(stored.to_bytes() == REPLAYED);
}
