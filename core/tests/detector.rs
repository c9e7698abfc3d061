//! The detector against exact counts.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use thumbup_core::{Config, Error, TopK};

fn detector(config: Config) -> TopK {
    TopK::new(config).unwrap()
}

fn listed(top: &TopK) -> Vec<(Vec<u8>, u64)> {
    top.list().iter().map(|item| (item.key.to_vec(), item.count)).collect()
}

/// A key whose chance is about 1 / rank.
fn skewed_key(rng: &mut Rng, keys: u32) -> [u8; 4] {
    (f64::from(keys).powf(rng.f64()) as u32).to_le_bytes()
}

/// How many listed keys are among the true top `k`. Keys that tie for the last ranks fill only those.
fn found(top: &TopK, exact: &HashMap<[u8; 4], u64>) -> usize {
    let mut counts: Vec<u64> = exact.values().copied().collect();
    counts.sort_unstable();
    let least = counts[counts.len() - top.k()];
    let listed: Vec<u64> = top.list().iter().map(|item| exact[item.key]).collect();
    let above = |counts: &[u64]| counts.iter().filter(|&&count| count > least).count();
    let tied = listed.iter().filter(|&&count| count == least).count();
    above(&listed) + tied.min(top.k() - above(&counts))
}

fn count(top: &mut TopK, keys: impl Iterator<Item = ([u8; 4], u64)>) -> HashMap<[u8; 4], u64> {
    let mut exact = HashMap::new();
    for (key, weight) in keys {
        top.add(&key, weight).unwrap();
        *exact.entry(key).or_default() += weight;
    }
    exact
}

#[test]
fn every_answer_agrees_with_the_list_after_every_step() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (k, min_count) = (rng.usize(1..20), rng.u64(1..5));
        let shape = Config::new(k).width(rng.usize(1..9)).depth(rng.usize(1..=8));
        let mut top = detector(shape.min_count(min_count).seed(seed));
        let mut hot = HashSet::new();
        let mut total = 0;
        for _ in 0..1_500 {
            if rng.u32(..300) == 0 {
                top.fade();
                total /= 2;
                hot = listed(&top).into_iter().map(|(key, _)| key).collect();
            }
            let key = skewed_key(&mut rng, 500);
            let weight = [1, 1, 1, 0, 7, 100_000][rng.usize(..6)];
            total += weight;
            let added = top.add(&key, weight).unwrap();
            let (estimate, is_hot) = (added.estimate, added.hot);
            if let Some(expelled) = added.expelled {
                assert!(hot.remove(expelled), "seed {seed}");
            }
            if is_hot {
                hot.insert(key.to_vec());
            }

            let list = listed(&top);
            assert_eq!((top.estimate(&key), top.is_hot(&key)), (estimate, is_hot), "seed {seed}");
            assert_eq!(top.total(), total, "seed {seed}");
            assert!(list.len() <= k && list.len() == hot.len(), "seed {seed}");
            assert!(
                list.iter().all(|(key, n)| hot.contains(key) && *n >= min_count),
                "seed {seed}"
            );
            assert!(list.is_sorted_by(|a, b| (b.1, &a.0) < (a.1, &b.0)), "seed {seed}");
            let last = if list.len() == k { list[k - 1].1 } else { min_count - 1 };
            assert!(top.tracked().all(|t| t.key.is_some() || t.count <= last), "seed {seed}");
        }
    }
}

#[test]
fn counts_are_exact_while_there_is_room() {
    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed);
        let mut top = detector(Config::new(20).width(4096).seed(seed));
        let exact = count(&mut top, (0..9_000).map(|_| (skewed_key(&mut rng, 900), rng.u64(1..4))));
        assert!(exact.iter().all(|(key, &count)| top.estimate(key) == count), "seed {seed}");
        assert_eq!(found(&top, &exact), 20, "seed {seed}");
    }
}

#[test]
fn a_small_table_finds_the_top_keys_whatever_the_unit_of_weight() {
    for (seed, unit) in [(1, 1), (2, 1_500), (3, 1 << 40)] {
        let mut rng = Rng::with_seed(seed);
        let mut top = detector(Config::new(50).width(128).seed(seed));
        let exact = count(&mut top, (0..200_000).map(|_| (skewed_key(&mut rng, 1_000_000), unit)));
        assert!(found(&top, &exact) >= 49, "seed {seed}");
        for item in top.list() {
            assert!(item.count.abs_diff(exact[item.key]) <= exact[item.key] / 20, "seed {seed}");
        }
    }
}

#[test]
fn equally_hot_keys_stay_apart_past_sixteen_bits() {
    let mut rng = Rng::with_seed(1);
    let mut top = detector(Config::new(100).width(64));
    let start = (0..150_u32).map(|key| (key.to_le_bytes(), 70_000));
    let rest = (0..200_000).map(|i| (rng.u32(..[150, 1 << 30][i % 2]).to_le_bytes(), 1));
    let exact = count(&mut top, start.chain(rest));
    assert_eq!(found(&top, &exact), 100);
}

#[test]
fn a_new_hot_set_displaces_the_old_without_fading() {
    let mut rng = Rng::with_seed(1);
    let mut top = detector(Config::new(100).width(76));
    let keys = (0..1_000_000).map(|i| {
        let mut key = skewed_key(&mut rng, 1_000_000);
        key[3] = (i / 500_000) as u8;
        (key, 1)
    });
    let exact = count(&mut top, keys);
    assert!(found(&top, &exact) >= 95, "{}", found(&top, &exact));
}

#[test]
fn a_heavier_newcomer_gets_in_at_once_or_hit_by_hit() {
    for depth in [1, 8] {
        let mut top = detector(Config::new(2).width(1).depth(depth));
        top.add(b"a", 1_000).unwrap();
        top.add(b"b", 1_000_000_000).unwrap();
        assert_eq!(listed(&top), [(b"b".into(), 1_000_000_000), (b"a".into(), 1_000)]);

        // Now the ledger and every cell are held by keys that are far from decaying.
        count(&mut top, (0..100_u32).map(|key| (key.to_le_bytes(), 1_000)));
        (0..50_000).for_each(|_| drop(top.add(b"c", 1)));
        assert_eq!(top.list()[1].key, b"c");
        assert!(top.add(b"d", 1 << 53).unwrap().hot);
        assert_eq!(top.add(b"d", 1).unwrap().estimate, (1 << 53) + 1);
    }
}

#[test]
fn a_batch_is_the_same_as_its_adds_up_to_a_bad_key() {
    let mut rng = Rng::with_seed(1);
    let keys: Vec<_> = (0..20_001).map(|_| skewed_key(&mut rng, 100_000)).collect();
    for width in [16, 4_096] {
        let mut single = detector(Config::new(10).width(width));
        let mut batched = single.clone();
        count(&mut single, keys.iter().map(|&key| (key, 1)));
        batched.add_all(&keys).unwrap();
        assert_eq!(batched.add_all(&[vec![1], vec![0; 9_000]]), Err(Error::KeyTooLong(9_000)));
        single.add(&[1], 1).unwrap();
        assert_eq!(batched.to_bytes(), single.to_bytes());
    }
}

#[test]
fn no_rhythm_in_the_stream_keeps_a_key_out() {
    for period in 2..=6_u32 {
        for phase in 0..period {
            let mut top = detector(Config::new(1).width(1));
            count(&mut top, (0..40_u32).map(|key| ((!key).to_le_bytes(), 1_000)));
            let key =
                |i: u32| if i % period == phase { *b"beat" } else { (i % 5_000).to_le_bytes() };
            count(&mut top, (0..60_000).map(|i| (key(i), 1)));
            assert!(top.is_hot(b"beat"), "period {period}, phase {phase}");
        }
    }
}

#[test]
fn counts_saturate() {
    let mut top = detector(Config::new(1).width(1));
    for key in 0..40_u32 {
        for weight in [u64::MAX - 1, 1, 1, u64::MAX] {
            top.add(&key.to_le_bytes(), weight).unwrap();
        }
    }
    top.merge(&top.clone()).unwrap();
    assert_eq!((top.list()[0].count, top.total()), (u64::MAX, u64::MAX));
    assert!(top.buckets().flatten().all(|cell| cell.count > u64::MAX / 2));
}

#[test]
fn a_shared_fingerprint_neither_lends_a_count_nor_hides_a_key() {
    let mut top = detector(Config::new(2).width(1));
    let twin = (0_u32..).map(u32::to_le_bytes).find(|key| top.locate(key) == top.locate(b"hot"));
    let twin = twin.unwrap();
    top.add(b"hot", 1_000).unwrap();
    count(&mut top, (0..30_u32).map(|key| ((!key).to_le_bytes(), 5)));

    assert!(top.add(&twin, 1).unwrap().estimate <= 1);
    assert_eq!(top.estimate(b"hot"), 1_000);
    assert!(!top.is_hot(&twin));

    (0..3_000).for_each(|_| drop(top.add(&twin, 1)));
    assert_eq!(top.list()[0].key, twin);
    assert_eq!(listed(&top)[1], (b"hot".into(), 1_000));
}

#[test]
fn empty_binary_and_longest_keys_are_ordinary() {
    let longest = vec![7; TopK::MAX_KEY_BYTES];
    let mut top = detector(Config::new(5));
    for key in [&b"\xff"[..], b"", b"\0", &longest] {
        top.add(key, 2).unwrap();
    }
    let expected = [(vec![], 2), (vec![0], 2), (longest, 2), (vec![0xff], 2)];
    assert_eq!(listed(&TopK::from_bytes(&top.to_bytes()).unwrap()), expected);

    let too_long = vec![7; TopK::MAX_KEY_BYTES + 1];
    assert_eq!(top.add(&too_long, 1), Err(Error::KeyTooLong(8193)));
    assert_eq!(top.total(), 8);
}

#[test]
fn the_java_systems_settings_work_as_given() {
    let mut top = detector(Config::new(100).width(100_000).depth(5).decay(0.92).min_count(10));
    let hot: Vec<bool> = (0..11).map(|_| top.add(b"post:1", 1).unwrap().hot).collect();
    assert_eq!(hot.iter().position(|&hot| hot), Some(9));
    assert_eq!(top.buckets().len(), 100_000);
    assert!(top.buckets().all(|bucket| bucket.len() == 5));
    top.fade();
    assert_eq!((top.list().len(), top.estimate(b"post:1"), top.total()), (0, 5, 5));
}

#[test]
fn bad_settings_are_named() {
    let good = Config::new(10);
    for (config, message) in [
        (Config::new(0), "k must be 1 to 16000, not 0"),
        (Config::new(usize::MAX), "k must be"),
        (good.width(0), "width must be"),
        (good.width(Config::MAX_WIDTH + 1), "width must be"),
        (good.depth(9), "depth must be 1 to 8 cells, not 9"),
        (good.decay(1.08), "decay must be"),
        (good.decay(f64::NAN), "decay must be"),
        (good.memory(100), "memory must be"),
        (good.memory(usize::MAX), "memory must be"),
    ] {
        let error = TopK::new(config).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn merged_parts_rank_like_the_whole_in_either_order() {
    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed);
        let config = Config::new(20).width(256).seed(seed);
        let (mut left, mut right) = (detector(config), detector(config));
        let mut exact = count(&mut left, (0..30_000).map(|_| (skewed_key(&mut rng, 50_000), 1)));
        // The right half ranks the same keys in another order.
        let shuffled = (0..30_000).map(|_| {
            let key = skewed_key(&mut rng, 50_000);
            ([key[0] ^ 0x55, key[1], key[2], key[3]], 1)
        });
        for (key, count) in count(&mut right, shuffled) {
            *exact.entry(key).or_default() += count;
        }

        let mut reversed = right.clone();
        reversed.merge(&left).unwrap();
        left.merge(&right).unwrap();
        assert_eq!(left.to_bytes(), reversed.to_bytes(), "seed {seed}");
        assert_eq!((found(&left, &exact), left.total()), (20, 60_000), "seed {seed}");
        for item in left.list() {
            assert!(item.count.abs_diff(exact[item.key]) <= 10, "seed {seed}");
        }
    }
}

#[test]
fn a_runner_up_in_both_parts_is_listed_at_its_next_add() {
    let (mut left, mut right) = (detector(Config::new(1)), detector(Config::new(1)));
    for (top, leader) in [(&mut left, b"l"), (&mut right, b"r")] {
        top.add(leader, 10).unwrap();
        top.add(b"both", 8).unwrap();
    }
    left.merge(&right).unwrap();
    assert_eq!(left.estimate(b"both"), 16);
    left.add(b"both", 1).unwrap();
    assert_eq!(listed(&left), [(b"both".into(), 17)]);
}

#[test]
fn merging_another_shape_or_seed_is_refused() {
    let config = Config::new(5).width(16);
    for (other, setting) in [
        (Config::new(6).width(16), "k"),
        (config.width(17), "width"),
        (config.depth(4), "depth"),
        (config.seed(1), "seed"),
    ] {
        assert_eq!(detector(config).merge(&detector(other)), Err(Error::Mismatch(setting)));
    }
}

#[test]
fn large_counts_of_equally_hot_keys_stay_exact_through_a_merge_and_a_fade() {
    let (mut top, mut exact) = (detector(Config::new(5).width(64)), [0_u64; 60]);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1_500_000 {
        let key = rng.usize(..exact.len());
        exact[key] += 1;
        assert_eq!(top.add(&[key as u8], 1).unwrap().estimate, exact[key]);
    }
    let mut ranked = exact;
    ranked.sort_unstable_by(|a, b| b.cmp(a));
    assert!(top.list().iter().map(|item| item.count).eq(ranked.into_iter().take(5)));

    top.merge(&top.clone()).unwrap();
    assert!((0..).zip(exact).all(|(key, count)| top.estimate(&[key]) == 2 * count));
    top.fade();
    assert!((0..).zip(exact).all(|(key, count)| top.estimate(&[key]) == count));
}

#[test]
fn a_bucket_with_too_many_hot_keys_costs_no_other_key_its_exact_count() {
    for (seed, crowd) in (0..12).zip([5, 7, 8, 20].into_iter().cycle()) {
        let mut top = detector(Config::new(2).width(25).seed(seed));
        let keys_of = |bucket: usize| {
            let top = &top;
            (0_u32..).map(u32::to_le_bytes).filter(move |key| top.locate(key).0 == bucket)
        };
        let loners = (1..25).flat_map(|bucket| keys_of(bucket).take(1));
        let keys: Vec<_> = keys_of(0).take(crowd).chain(loners).collect();
        let mut rng = Rng::with_seed(seed);
        let adds = (0..40_000).map(|_| (keys[rng.usize(..keys.len())], rng.u64(1..=64)));
        let exact = count(&mut top, adds);
        assert!(keys[crowd..].iter().all(|key| top.estimate(key) == exact[key]), "seed {seed}");
    }
}
