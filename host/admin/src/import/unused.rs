//! Judges a column that the import does not use: could it change what a row means?
//!
//! Any column may hold a kind, a mark of removal or the time, under any name. So the lists here are of what is
//! known to be harmless, and the user is asked about everything else.

use std::collections::HashSet;
use std::net::IpAddr;

use heck::ToSnakeCase;
use itertools::Itertools;
use thumbup_tools::records::{Field, is_alike};
use thumbup_tools::times::is_digits;

use super::options::Options;
use super::words::{is_among, is_among_ignoring_case};

/// A name has one of these, if it is that of a row's own time.
const TIME_WORDS: &str = "at on time timestamp ts date datetime when";
/// And otherwise only these.
const OWN_EVENTS: &str = "create created creation insert inserted add added update updated modified changed \
    last like liked vote voted reaction reacted event start end of utc gmt local unix ms";
/// The last word of a name that describes the user, the target or the request.
const DESCRIPTIONS: &str = "ip address addr agent ua browser device platform os source client referer \
    referrer url uri permalink email session cookie token fingerprint hash uuid guid locale lang language \
    country city title slug note notes comment description user username login nickname author owner version v";
/// The same, before `id`, `name` or `code`.
const PARTIES: &str = "user author owner session device country first last display full";
/// One id for all rows names a site or a tenant, unless it has one of these words.
const CATEGORIES: &str = "type kind reaction emoji vote status state action";
/// The starts of words that speak of a removal.
const REMOVALS: &str =
    "delet remov unlik unvot unfav undo retract revok cancel withdr discard expir archiv trash";
/// Such a column may hold a vote's direction, or a weight. `--kind` says that it is a weight.
pub(super) const SIGNS: &[&str] = &["value", "score", "direction", "rating", "vote_value"];
/// A description with such a value is something else.
const VOTE_WORDS: &str =
    "like dislike unlike up down upvote downvote love post comment topic reply";
const KEYS: &str = "id pk key index row rowid no";
/// Of so many values of a key, no two may be the same.
const KEYS_COMPARED: usize = 100;
const SAMPLES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The row's own id.
    Key,
    /// Such as `updated_at`.
    OwnTime,
    Description,
    /// It may say how much a vote counts, if it is above 0.
    Weight,
    /// Such as `site_id`.
    Reference,
    Removal,
    Unknown,
}

pub(super) struct UnusedColumn {
    role: Role,
    /// Whether `--where` names it.
    is_filtered: bool,
    /// The first distinct values.
    samples: Vec<String>,
    keys: HashSet<String>,
    filled: u64,
    /// How many values are no weight or description, where that is its role.
    unfit: u64,
    /// How many values are times, addresses, and as a key's must be.
    times: u64,
    addresses: u64,
    like_keys: u64,
}

/// Takes a name in snake case.
pub(super) fn is_name_of_a_time(name: &str) -> bool {
    name.split('_').any(|word| is_among(TIME_WORDS, word)) && !is_about_removal(name)
}

fn is_about_removal(name: &str) -> bool {
    name.split('_').any(|word| REMOVALS.split(' ').any(|it| word.starts_with(it)))
}

pub(super) fn is_about_own_time(name: &str) -> bool {
    // PostgreSQL folds `updatedAt` into `updatedat`.
    let is_folded = |word: &str| {
        let starts = TIME_WORDS.split(' ').filter_map(|end| word.strip_suffix(end));
        starts.chain(word.strip_prefix("date")).any(|rest| is_among(OWN_EVENTS, rest))
    };
    let is_known =
        |word| is_among(TIME_WORDS, word) || is_among(OWN_EVENTS, word) || is_folded(word);
    let is_bare_verb =
        ["like", "liked", "vote", "voted", "reaction", "reacted", "event"].contains(&name);
    name.split('_').all(is_known) && !is_bare_verb
}

impl UnusedColumn {
    pub(super) fn new(field: &Field, is_row: bool, options: &Options) -> Self {
        let name = field.name.to_snake_case();
        let words = name.split('_').collect_vec();
        let is_first = is_row && field.column == 0;
        let role = match words[..] {
            _ if is_about_removal(&name) => Role::Removal,
            [only] if is_among(KEYS, only) || only.is_empty() => Role::Key,
            [.., party, "id" | "name" | "code"] if is_among(PARTIES, party) => Role::Description,
            ["vote", "weight"] => Role::Weight,
            _ if options.kind.is_some() && SIGNS.contains(&&*name) => Role::Weight,
            [.., last] if is_among(DESCRIPTIONS, last) => Role::Description,
            _ if is_first
                && (name.ends_with("id") || name == "column_1" || name == "unnamed_0") =>
            {
                Role::Key
            }
            _ if is_about_own_time(&name) => Role::OwnTime,
            [.., "id"] if !words.iter().any(|word| is_among(CATEGORIES, word)) => Role::Reference,
            _ => Role::Unknown,
        };
        let (samples, keys) = Default::default();
        let is_filtered = options.conditions.iter().any(|it| {
            is_alike(&it.field, &field.name) || field.name == format!("column {}", it.field)
        });
        Self {
            role,
            is_filtered,
            samples,
            keys,
            filled: 0,
            unfit: 0,
            times: 0,
            addresses: 0,
            like_keys: 0,
        }
    }

    /// Whether it may tell apart those who share a user id.
    pub(super) fn may_name_a_visitor(&self) -> bool {
        self.role == Role::Description || self.addresses > 0
    }

    /// Takes a cell that has a value.
    pub(super) fn take(&mut self, value: &str, is_time: impl FnOnce() -> bool) {
        let shown = &value[..value.floor_char_boundary(40)];
        if self.samples.len() < SAMPLES && !self.samples.iter().any(|it| it == shown) {
            self.samples.push(shown.into());
        }
        // Once a value has failed a test, that test is spared.
        match self.role {
            Role::Key => {
                let is_new = self.keys.len() >= KEYS_COMPARED || self.keys.insert(value.into());
                let is_key = value.len() >= 16 || value.contains(|it: char| it.is_ascii_digit());
                self.like_keys += u64::from(is_new && is_key && !value.starts_with('-'));
            }
            Role::OwnTime | Role::Unknown | Role::Removal => {
                self.times += u64::from(self.times == self.filled && is_time());
                let is_address = self.addresses == self.filled && value.parse::<IpAddr>().is_ok();
                self.addresses += u64::from(is_address);
            }
            Role::Description => self.unfit += u64::from(is_among_ignoring_case(VOTE_WORDS, value)),
            Role::Weight => self.unfit += u64::from(!value.parse::<f64>().is_ok_and(|it| it > 0.0)),
            Role::Reference => {}
        }
        self.filled += 1;
    }

    /// `rows` is how many were taken. `lacks_time` is whether they get the present time.
    pub(super) fn question(&self, name: &str, rows: u64, lacks_time: bool) -> Option<String> {
        let &Self { role, filled, times, addresses, like_keys, .. } = self;
        let is_of_times = times == filled;
        let is_harmless = match role {
            _ if filled == 0 => true,
            _ if is_of_times && lacks_time => false,
            _ if self.is_filtered && (is_of_times || filled == rows && self.samples.len() == 1) => {
                true
            }
            Role::Description | Role::Weight => self.unfit == 0,
            Role::Key => like_keys == rows || like_keys == filled && name.starts_with('_'),
            Role::OwnTime => is_of_times,
            Role::Reference => {
                filled == rows && matches!(&self.samples[..], [one] if is_digits(one))
            }
            Role::Removal => false,
            // A time that only some rows have marks those rows as something.
            Role::Unknown => is_of_times && filled == rows || addresses == filled,
        };
        if is_harmless {
            return None;
        }
        let empty = (filled < rows).then_some("nothing");
        let values = self.samples.iter().map(|it| format!("{it:?}")).chain(empty.map(Into::into));
        let (name, flag) = (format!("{name:.40}"), name.strip_prefix("column ").unwrap_or(name));
        let flag = if flag.contains(' ') { format!("'{flag:.40}'") } else { format!("{flag:.40}") };
        let condition = format!("--where '{}=VALUE'", flag.trim_matches('\''));
        let advice = match is_of_times {
            true if lacks_time => format!(
                "If it is the reaction's time, give --time-column {flag}; if it says which rows count, \
                 {condition}"
            ),
            true => {
                format!("If it says which rows count, give {condition}, where VALUE may be empty")
            }
            false => format!(
                "If it is the kind, give --kind-column {flag}; if it says which rows count, {condition}"
            ),
        };
        Some(format!(
            "{name} is not used, and has {}. {advice}; and if it changes nothing, --ignore {flag}",
            values.format(", ")
        ))
    }
}
