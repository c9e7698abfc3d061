//! What consumers choose events by: RabbitMQ's routing key, and RocketMQ's tag.
//!
//! It is `<type>.<kind>.<verb>` where a count has moved, and else `<type>.<verb>` or `user.<verb>`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use thumbup_store::{EventKind, Target};

/// A dot would split the word, and `*` and `#` could not be matched.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// Encoded, so much of a kind leaves room for the rest in a routing key's 255 bytes.
const MAX_KIND_BYTES: usize = 70;

pub(super) fn routing_key(what: &EventKind) -> String {
    let subject = what.target().map_or("user", Target::type_name);
    let (kind, verb) = match what {
        EventKind::Reaction { added, kind, .. } => {
            (Some(kind), if *added { "added" } else { "removed" })
        }
        EventKind::CountChanged { kind, .. } => (Some(kind), "changed"),
        EventKind::TargetDeleted(_) => (None, "deleted"),
        EventKind::TargetMerged { .. } | EventKind::UserMerged { .. } => (None, "merged"),
        EventKind::UserErased(_) => (None, "erased"),
        EventKind::UserBanned { .. } => (None, "banned"),
        EventKind::UserUnbanned(_) => (None, "unbanned"),
    };
    match kind.map(|kind| &kind[..kind.floor_char_boundary(MAX_KIND_BYTES)]) {
        Some(kind) => format!("{subject}.{}.{verb}", utf8_percent_encode(kind, ESCAPED)),
        None => format!("{subject}.{verb}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_names_fit_in_a_routing_key() {
        let (target, user) = (Target::new(&"t".repeat(32), "1").unwrap(), "ann".parse().unwrap());
        let what =
            EventKind::Reaction { added: false, target, kind: "é".repeat(64), user, count: 0 };
        assert_eq!(routing_key(&what).len(), 251);
    }
}
