//! A type of target: its kinds of reaction, and its rules.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::kinds::{Action, Kind, Kinds};
use crate::names::{BadName, POST, check_segment, check_type_name};

pub const MAX_KINDS: usize = 32;
const MAX_KIND_BYTES: usize = 128;
/// Asks for an emoji's coloured form. Keyboards disagree on when to send it.
const VARIATION_SELECTOR: char = '\u{fe0f}';

/// Who may read a type's targets. Each includes those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Readers {
    Anyone,
    User,
    Key,
}

/// Who may react to a type's targets. The key always may, for a user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Writers {
    #[default]
    User,
    Key,
}

/// A type's rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub kinds: Vec<String>,
    pub exclusive: bool,
    pub read: Readers,
    #[serde(default)]
    pub write: Writers,
    pub guests: bool,
    pub events: bool,
    /// Whether callers without the key may list its ids.
    #[serde(default)]
    pub listed: bool,
}

/// What a back end or an export declares. A field that is left out keeps its value, or on a new type
/// gets its default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Declaration {
    pub kinds: Option<Vec<String>>,
    pub exclusive: Option<bool>,
    pub read: Option<Readers>,
    pub write: Option<Writers>,
    pub guests: Option<bool>,
    pub events: Option<bool>,
    pub listed: Option<bool>,
}

impl From<Definition> for Declaration {
    fn from(
        Definition { kinds, exclusive, read, write, guests, events, listed }: Definition,
    ) -> Self {
        let [exclusive, guests, events, listed] = [exclusive, guests, events, listed].map(Some);
        let (kinds, read, write) = (Some(kinds), Some(read), Some(write));
        Self { kinds, exclusive, read, write, guests, events, listed }
    }
}

/// The types as the database last gave them, each with its stored text.
pub(crate) type KnownTypes = parking_lot::Mutex<foldhash::HashMap<String, (Type, String)>>;

/// Stored as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Type {
    pub name: String,
    #[serde(flatten)]
    pub definition: Definition,
    /// Every kind that it has ever had, by place, without variation selectors.
    places: Vec<String>,
}

impl Type {
    /// Until it is declared otherwise.
    pub fn post() -> Self {
        Self::new(POST, &Declaration::default(), None).expect("the defaults are valid")
    }

    pub(crate) fn closed_post() -> Self {
        let mut post = Self::post();
        post.definition.read = Readers::Key;
        post
    }

    /// Kinds that `old` has or had keep their places.
    pub fn new(name: &str, given: &Declaration, old: Option<&Self>) -> Result<Self, BadName> {
        let places = old.map(|old| old.places.clone()).unwrap_or_default();
        Self::with_places(name, given, old.map(|old| &old.definition), places)
    }

    /// A new type with the name of one that has just been deleted, which a host may still go by.
    pub(crate) fn succeeding(deleted: Self, given: &Declaration) -> Result<Self, BadName> {
        Self::with_places(&deleted.name, given, None, deleted.places)
    }

    fn with_places(
        name: &str,
        given: &Declaration,
        was: Option<&Definition>,
        mut places: Vec<String>,
    ) -> Result<Self, BadName> {
        check_type_name(name)?;
        let definition = Definition {
            kinds: given
                .kinds
                .clone()
                .or(was.map(|it| it.kinds.clone()))
                .unwrap_or(vec!["like".into()]),
            exclusive: given.exclusive.or(was.map(|it| it.exclusive)).unwrap_or(false),
            read: given.read.or(was.map(|it| it.read)).unwrap_or(Readers::Anyone),
            write: given.write.or(was.map(|it| it.write)).unwrap_or_default(),
            guests: given.guests.or(was.map(|it| it.guests)).unwrap_or(false),
            events: given.events.or(was.map(|it| it.events)).unwrap_or(false),
            listed: given.listed.or(was.map(|it| it.listed)).unwrap_or(name == POST),
        };
        let Definition { kinds, exclusive, .. } = &definition;
        if name == POST && (*kinds != ["like"] || *exclusive) {
            return Err(BadName("post has only the kind \"like\", and is not exclusive".into()));
        }
        if !(1..=MAX_KINDS).contains(&kinds.len()) {
            return Err(BadName(format!("a type has 1 to {MAX_KINDS} kinds, not {}", kinds.len())));
        }
        let stored = places.clone();
        // An earlier release told normal forms apart, and what it stored stays so.
        let is_stored = |kind: &str| stored.iter().any(|place| is_same(place, kind));
        for (index, kind) in kinds.iter().enumerate() {
            let plain: String = letters(kind).collect();
            if plain.is_empty() || kind.len() > MAX_KIND_BYTES {
                let rule = format_args!("a kind is 1 to {MAX_KIND_BYTES} bytes");
                return Err(BadName::new(rule, kind));
            }
            check_segment("a kind", &plain)?;
            let is_repeated = |earlier: &String| match is_stored(earlier) && is_stored(kind) {
                true => is_same(earlier, kind),
                false => is_equivalent(earlier, kind),
            };
            if kinds[..index].iter().any(is_repeated) {
                return Err(BadName(format!("the kind {kind:?} is listed twice")));
            }
            match places.iter_mut().find(|place| is_equivalent(place, kind)) {
                _ if is_stored(kind) => {}
                Some(place) => *place = plain,
                None => places.push(plain),
            }
        }
        if places.len() > Kind::PLACES {
            let most = Kind::PLACES;
            return Err(BadName(format!("a type can have {most} different kinds in its life")));
        }
        Ok(Self { name: name.into(), definition, places })
    }

    /// Finds a declared kind.
    pub fn kind(&self, name: &str) -> Option<Kind> {
        let kinds = || self.definition.kinds.iter();
        let same = kinds().find(|kind| is_same(kind, name));
        self.place_of(same.or_else(|| kinds().find(|kind| is_equivalent(kind, name)))?)
    }

    /// In the declared order and spelling.
    pub fn kinds(&self) -> impl Iterator<Item = (Kind, &str)> {
        self.definition.kinds.iter().filter_map(|name| Some((self.place_of(name)?, name.as_str())))
    }

    /// `None` if it is no longer declared.
    pub fn name_of(&self, kind: Kind) -> Option<&str> {
        let plain = self.places.get(kind.place())?;
        self.definition.kinds.iter().map(String::as_str).find(|name| is_same(name, plain))
    }

    pub fn action(&self, on: bool) -> Action {
        match (on, self.definition.exclusive) {
            (false, _) => Action::Off,
            (true, false) => Action::On,
            (true, true) => Action::Only,
        }
    }

    /// Whether reactions that `old` allows could contradict this.
    pub fn is_narrower_than(&self, old: &Self) -> bool {
        old.all_kinds().without(self.all_kinds()) != Kinds::NONE
            || self.definition.exclusive && !old.definition.exclusive
    }

    pub(crate) fn all_kinds(&self) -> Kinds {
        self.kinds().map(|(kind, _)| kind).collect()
    }

    fn place_of(&self, name: &str) -> Option<Kind> {
        Kind::at(self.places.iter().position(|plain| is_same(plain, name))?)
    }
}

fn letters(kind: &str) -> impl Iterator<Item = char> {
    kind.chars().filter(|&letter| letter != VARIATION_SELECTOR)
}

fn is_same(a: &str, b: &str) -> bool {
    a == b || letters(a).eq(letters(b))
}

/// Whether they are the same but for Unicode's normal form, as `é` and `e` with an accent are.
fn is_equivalent(a: &str, b: &str) -> bool {
    a.len().max(b.len()) <= 3 * MAX_KIND_BYTES && letters(a).nfd().eq(letters(b).nfd())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(kinds: &[&str], old: Option<&Type>) -> Result<Type, BadName> {
        let kinds = Some(kinds.iter().map(ToString::to_string).collect());
        Type::new("comment", &Declaration { kinds, ..Declaration::default() }, old)
    }

    #[test]
    fn a_kind_keeps_its_place_for_good() {
        let first = with(&["up", "❤️"], None).unwrap();
        let second = with(&["new", "❤"], Some(&first)).unwrap();
        let third = with(&["up"], Some(&second)).unwrap();
        assert_eq!((first.kind("❤"), second.kind("❤️")), (Kind::at(1), Kind::at(1)));
        assert_eq!((second.kind("up"), second.kind("new")), (None, Kind::at(2)));
        assert_eq!((third.kind("up"), third.name_of(Kind::at(1).unwrap())), (Kind::at(0), None));
    }

    #[test]
    fn normal_forms_are_one_kind_unless_they_are_stored_apart() {
        let (composed, decomposed) = ("caf\u{e9}", "cafe\u{301}");
        let first = with(&["up", composed], None).unwrap();
        assert_eq!(
            (first.kind(decomposed), first.name_of(Kind::at(1).unwrap())),
            (Kind::at(1), Some(composed))
        );
        let second = with(&[decomposed], Some(&first)).unwrap();
        assert_eq!((second.kind(composed), &*second.places[1]), (Kind::at(1), decomposed));
        assert!(with(&[composed, decomposed], Some(&first)).is_err());

        let mut apart = first;
        apart.places.push(decomposed.into());
        let apart = with(&[decomposed, composed], Some(&apart)).unwrap();
        assert_eq!((apart.kind(composed), apart.kind(decomposed)), (Kind::at(1), Kind::at(2)));
    }

    #[test]
    fn bad_kinds_are_refused_with_the_reason() {
        let long = "x".repeat(129);
        let cases: [(&[&str], _); 6] = [
            (&[], "1 to 32 kinds"),
            (&["❤️", "❤"], "twice"),
            (&["\u{fe0f}"], "1 to 128 bytes"),
            (&[&long], "1 to 128 bytes"),
            (&[".."], "other than"),
            (&["a\tb"], "control"),
        ];
        for (kinds, reason) in cases {
            assert!(with(kinds, None).unwrap_err().to_string().contains(reason), "{kinds:?}");
        }
        let mut used = with(&["0"], None).unwrap();
        (1..61).for_each(|kind| used = with(&[&kind.to_string()], Some(&used)).unwrap());
        assert!(with(&["61"], Some(&used)).unwrap_err().to_string().contains("in its life"));
    }
}
