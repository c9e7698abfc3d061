//! Which keys are worth keeping when there is room for only some.

use std::collections::HashMap;

use itertools::Itertools;

use crate::observe::key::Key;

/// The `most` busiest keys, and `most` again shared evenly among the types, so that a busy type does
/// not hide a quiet one. They come busiest first, and no type has a gap in its ranking.
pub(crate) fn leaders<'a, T>(
    keys: impl Iterator<Item = T>,
    most: usize,
    rate_and_name: impl Fn(&T) -> (f64, &'a str),
) -> Vec<T> {
    let busy = keys.map(|key| (rate_and_name(&key), key)).filter(|((rate, _), _)| *rate > 0.0);
    let ranked = busy.sorted_by(|(a, _), (b, _)| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    let mut seen = HashMap::<&str, usize>::new();
    let places = ranked.as_slice().iter().enumerate().map(|(rank, ((_, name), _))| {
        let in_type = seen.entry(Key::type_in(name)).or_default();
        *in_type += 1;
        (*in_type, rank)
    });
    let of_types = places.k_smallest(most).map(|(_, rank)| rank).sorted().collect_vec();
    let is_kept = |rank: usize| rank < most || of_types.binary_search(&rank).is_ok();
    ranked.enumerate().filter(|(rank, _)| is_kept(*rank)).map(|(_, (_, key))| key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_type_keeps_its_leaders_beside_a_busy_one() {
        let names = ["idle:a", "b:2", "b:1", "post:5", "post:4", "thumb:7:3", "post:2", "post:1"];
        let kept = leaders((0..).map(f64::from).zip(names), 3, |&it| it);
        assert_eq!(kept.iter().map(|it| it.1).join(" "), "post:1 post:2 thumb:7:3 b:1");
    }
}
