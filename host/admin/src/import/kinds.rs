//! Finds a row's kind among those of its type, and decides what `--declare` adds.

use itertools::Itertools;
use thumbup_store::{Declaration, Kind, MAX_KINDS, POST, Type};

use super::cells;
use super::items::KindName;
use super::options::Options;
use super::words::is_among_ignoring_case;

/// They say that there is no reaction.
const NO_KINDS: &str = "none nil nan null undefined unlike unliked unvote undo remove removed delete \
    deleted cancel cancelled canceled withdrawn retracted neutral";
/// A kind with one of these in its name is a vote against.
const AGAINST: &str = "down dislike 👎 -1 minus negative against disagree not_ unhelpful";

/// What the files' rows ask of one type.
#[derive(Clone, Default)]
pub(super) struct Usage {
    /// The first that differ, and no more than could be declared.
    pub(super) kinds: Vec<KindName>,
    /// Whether a user has two kinds on one target.
    pub(super) has_two_kinds: bool,
    /// Rails keeps the votes of different scopes apart.
    pub(super) has_scopes: bool,
    /// As an export declares it.
    pub(super) exported: Option<Declaration>,
}

impl Usage {
    pub(super) fn add(&mut self, kind: &KindName) {
        if self.kinds.len() <= 4 * MAX_KINDS && !self.kinds.contains(kind) {
            self.kinds.push(kind.clone());
        }
    }

    /// Whether any row names its kind. One that does not may then be no vote at all.
    pub(super) fn names_kinds(&self) -> bool {
        self.kinds.iter().any(|it| *it != KindName::Unsaid)
    }
}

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

/// What `--declare` stores for a type, if anything. The error is a question.
pub(super) fn declaration(
    (name, old): (&str, Option<&Type>),
    usage: &Usage,
    (options, exclusive): (&Options, Option<bool>),
) -> Result<Option<Declaration>, String> {
    let renamed = options.rename_kind.iter().map(|(_, to)| KindName::Given(to.as_str().into()));
    let mut wanted = usage.kinds.clone();
    // A new type gets both sides of a vote, though the files may have only one.
    if old.is_none() && wanted.iter().any(|it| matches!(it, KindName::Up | KindName::Down)) {
        wanted.splice(..0, [KindName::Up, KindName::Down]);
    } else if old.is_none() && renamed.len() == 2 && renamed.clone().any(|it| wanted.contains(&it))
    {
        wanted.splice(..0, renamed.clone());
    }
    wanted.retain(|it| *it != KindName::Unsaid || old.is_none() && !usage.names_kinds());

    let (mut new, mut has_against) = (old.cloned(), false);
    for kind in wanted.iter().filter(|_| name != POST) {
        if new.as_ref().is_some_and(|it| find(it, kind).is_some()) {
            continue;
        }
        let text = spelling(kind);
        let is_chosen = options.kind.as_deref() == Some(text) || renamed.clone().contains(kind);
        if !is_chosen && !could_be_a_kind(text) {
            return Err(format!(
                "{text:.40} would become a kind of {name}, and does not look like one. Say what it \
                 means with --rename-kind '{text:.40}=KIND', or leave its rows out with --where"
            ));
        }
        let mut kinds = new.as_ref().map(|it| it.definition.kinds.clone()).unwrap_or_default();
        kinds.push(text.into());
        let given = Declaration { kinds: Some(kinds), ..Declaration::default() };
        new = Some(Type::new(name, &given, new.as_ref()).map_err(|error| {
            format!("{name} cannot get the kind {text:.40}: {error}. See --kind-column and --rename-kind")
        })?);
        let sources =
            options.rename_kind.iter().filter(|(_, to)| to == text).map(|(from, _)| &**from);
        has_against |= sources.chain([text]).any(is_against);
    }
    let Some(new) = new.filter(|new| Some(new) != old) else { return Ok(None) };
    let kinds = new.definition.kinds;
    let is_free = !has_against || kinds.len() < 2 || usage.has_scopes && kinds.len() > 2;
    let exclusive = match exclusive {
        Some(given) => Some(given),
        None if is_free || new.definition.exclusive => None,
        None if old.is_none() && kinds.len() == 2 && !usage.has_two_kinds => Some(true),
        None => {
            return Err(format!(
                "{name} would have the kinds {}. If a user has only one of them on a target, give \
                 --exclusive true, and otherwise --exclusive false",
                kinds.join(", ")
            ));
        }
    };
    Ok(Some(Declaration { kinds: Some(kinds), exclusive, ..Declaration::default() }))
}

/// A word or an emoji. It is not a number, an id, or what is left of an emoji in a wrong encoding.
fn could_be_a_kind(text: &str) -> bool {
    let name = text.trim_matches(':');
    let is_word = name.starts_with(char::is_alphabetic)
        && name.chars().all(|it| {
            it.is_alphabetic() || ('\u{300}'..'\u{2000}').contains(&it) || " _-".contains(it)
        })
        && (name.is_ascii() || !name.starts_with(['ð', 'â', 'Ã', 'ï']));
    let is_emoji = text.ends_with(['\u{fe0f}', '\u{20e3}'])
        || text.chars().all(|it| it >= '\u{200d}' && it != char::REPLACEMENT_CHARACTER);
    (is_word || is_emoji) && !is_no_kind(text) && cells::truth(text).is_none()
}

pub(super) fn is_no_kind(text: &str) -> bool {
    is_among_ignoring_case(NO_KINDS, text)
}

fn is_against(kind: &str) -> bool {
    let kind = kind.to_lowercase();
    AGAINST.split(' ').any(|it| kind.contains(it)) || cells::truth(&kind) == Some(false)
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
