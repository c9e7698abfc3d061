//! Finds a row's kind among those of its type.

use itertools::Itertools;
use thumbup_store::{Declaration, Kind, POST, Type};

use super::items::KindName;

pub(super) fn find(of: &Type, name: &KindName) -> Option<Kind> {
    let only = || of.kinds().exactly_one().ok().map(|(kind, _)| kind);
    let first_of = |names: [&str; 3]| names.iter().find_map(|name| of.kind(name));
    match name {
        KindName::Given(name) => of.kind(name).or_else(|| {
            let alike = of.kinds().filter(|(_, known)| known.eq_ignore_ascii_case(name));
            alike.exactly_one().ok().map(|(kind, _)| kind)
        }),
        KindName::Unsaid => of.kind("like").or_else(only),
        KindName::Up => first_of(["up", "like", "upvote"]),
        KindName::Down => first_of(["down", "dislike", "downvote"]),
    }
}

/// The type with the kind added, as `--declare` stores it. `None` if that is not the remedy.
pub(super) fn widened(old: Option<&Type>, name: &KindName) -> Option<Declaration> {
    let new = match (name, old) {
        (_, Some(old)) if old.name == POST => return None,
        (KindName::Unsaid, Some(_)) => return None,
        (KindName::Up | KindName::Down, None) => vec!["up", "down"],
        (name, _) => vec![spelling(name)],
    };
    let mut kinds = old.map(|old| old.definition.kinds.clone()).unwrap_or_default();
    kinds.extend(new.into_iter().map(Into::into));
    Some(Declaration { kinds: Some(kinds), ..Declaration::default() })
}

/// Why [`find`] found none, in words that follow "line 3".
pub(super) fn fault(type_name: &str, known: Option<&Type>, name: &KindName) -> String {
    let Some(known) = known else {
        return format!("has the type {type_name}, which is not declared; --declare adds it");
    };
    let kinds = known.definition.kinds.join(", ");
    if *name == KindName::Unsaid {
        return format!("has no kind, and {type_name} has {kinds}; give one with --kind");
    }
    let advice = match type_name {
        POST => "--rename-type post=NAME gives such rows a type of their own",
        _ => "see --declare and --rename-kind",
    };
    let shown: String = spelling(name).chars().take(40).collect();
    format!("has the kind {shown:?}, but {type_name} has only {kinds}; {advice}")
}

fn spelling(name: &KindName) -> &str {
    match name {
        KindName::Given(name) => name,
        KindName::Unsaid => "like",
        KindName::Up => "up",
        KindName::Down => "down",
    }
}
