//! An excerpt says of its buckets just what the whole detector says.

use thumbup_core::excerpt::{self, Excerpt, Place};
use thumbup_core::{Config, TopK};

#[test]
fn an_excerpt_agrees_with_the_detector_on_every_key() {
    let mut places = Vec::new();
    for seed in 0..30 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let config = Config::new(rng.usize(1..40)).width(rng.usize(1..50)).depth(rng.usize(1..=8));
        let mut top = TopK::new(config.min_count(rng.u64(1..30)).seed(seed)).unwrap();
        for _ in 0..2_000 {
            top.add(&(500_f64.powf(rng.f64()) as u16).to_le_bytes(), 1).unwrap();
        }
        let first = rng.usize(..top.width());
        let bytes = excerpt::encode(&top, first..first + rng.usize(1..60)).unwrap();
        let part = Excerpt::decode(&bytes).unwrap();

        let cells = top.buckets().skip(first).take(part.range().len()).flatten();
        assert!(part.cells().eq(cells), "seed {seed}");
        let inside = top.tracked().filter(|entry| part.range().contains(&entry.bucket));
        assert!(part.tracked().eq(inside), "seed {seed}");
        for key in (0..600_u16).map(u16::to_le_bytes) {
            assert_eq!(part.locate(&key), top.locate(&key), "seed {seed}");
            let standing = part.standing(&key);
            assert_eq!(standing.is_some(), part.range().contains(&top.locate(&key).0));
            if let Some((place, count)) = standing {
                assert_eq!((place == Place::Hot, count), (top.is_hot(&key), top.estimate(&key)));
                places.push(place);
            }
        }
    }
    for place in [Place::Hot, Place::Listed, Place::RunnerUp, Place::Cell, Place::Absent] {
        assert!(places.contains(&place), "{place:?}");
    }
}

#[test]
fn an_excerpt_with_wide_cells_opens_whole() {
    let top = TopK::from_bytes(include_bytes!("data/format-2.snapshot")).unwrap();
    let part = Excerpt::decode(&excerpt::encode(&top, 0..top.width()).unwrap()).unwrap();
    assert!(part.cells().eq(top.buckets().flatten()));
}

#[test]
fn a_key_is_hot_from_the_bar_and_not_before() {
    let mut top = TopK::new(Config::new(2).min_count(5)).unwrap();
    for (key, expected) in [("a", 5), ("b", 5), ("c", 6)] {
        assert_eq!(excerpt::bar(&top), expected);
        assert!(!top.add(key.as_bytes(), expected - 1).unwrap().hot);
        assert!(top.add(key.as_bytes(), 1).unwrap().hot);
    }
}

#[test]
fn buckets_that_do_not_exist_and_short_bytes_are_refused() {
    let top = TopK::new(Config::new(2).width(10)).unwrap();
    assert!(excerpt::encode(&top, 12..20).is_err());
    let bytes = excerpt::encode(&top, 0..10).unwrap();
    assert!((0..bytes.len()).all(|length| Excerpt::decode(&bytes[..length]).is_err()));
}
