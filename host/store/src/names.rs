//! Who reacts, and to what.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64;

use crate::ids::{PostId, UserId};

/// The type that every database has.
pub const POST: &str = "post";
const MAX_ID_BYTES: usize = 255;
const MAX_TYPE_BYTES: usize = 32;

/// What JavaScript's `encodeURIComponent` escapes, so that the edge worker spells keys the same way.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// A name or an id that breaks its rule. The message says which.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadName(pub(crate) String);

impl BadName {
    pub(crate) fn new(rule: impl fmt::Display, text: &str) -> Self {
        Self(format!("{rule}, not {:?}", text.chars().take(40).collect::<String>()))
    }
}

/// A string in JSON.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum User {
    Number(UserId),
    /// Never what a [`UserId`] displays as.
    Text(SmolStr),
}

impl User {
    pub fn number(&self) -> Option<UserId> {
        match self {
            Self::Number(id) => Some(*id),
            Self::Text(_) => None,
        }
    }

    /// Stands for the user where a rare collision only costs time.
    pub(crate) fn digest(&self) -> i64 {
        match self {
            Self::Number(id) => xxh3_64(&id.get().to_le_bytes()) as i64,
            Self::Text(text) => xxh3_64(text.as_bytes()) as i64,
        }
    }

    /// Without spaces, colons or anything else that separates.
    pub fn escaped(&self) -> Cow<'_, str> {
        match self {
            Self::Number(id) => id.to_string().into(),
            Self::Text(text) => escape(text),
        }
    }

    pub fn unescape(text: &str) -> Option<Self> {
        unescape(text)?.parse().ok()
    }
}

/// How a database compares the user ids that callers give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UserIds {
    /// Byte for byte.
    #[default]
    Exact,
    /// Digits are a number, so `007` is 7.
    Numeric,
}

impl UserIds {
    /// The user as the database knows them.
    pub fn resolve(self, given: User) -> User {
        match (self, &given) {
            (Self::Numeric, User::Text(text)) => {
                UserId::from_digits(text).map_or(given, User::Number)
            }
            _ => given,
        }
    }
}

impl From<UserId> for User {
    fn from(id: UserId) -> Self {
        Self::Number(id)
    }
}

impl FromStr for User {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        if let Some(id) = UserId::from_digits(text).filter(|_| !text.starts_with('0')) {
            return Ok(Self::Number(id));
        }
        check_id("a user id", text).map(|()| Self::Text(text.into()))
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) => id.fmt(f),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl serde::Serialize for User {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Takes a string, or a number that a [`UserId`] can be.
impl<'de> serde::Deserialize<'de> for User {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse().map_err(serde::de::Error::custom),
            other => other.to_string().parse().map(Self::Number).map_err(serde::de::Error::custom),
        }
    }
}

/// A type and an id. It displays as in a hot list: `<type>:<id>`, with the id escaped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Post(PostId),
    /// `<type>:<id>` of any other type, with the id as it is.
    Named(SmolStr),
}

impl Target {
    pub fn new(type_name: &str, id: &str) -> Result<Self, BadName> {
        if type_name == POST {
            return id.parse().map(Self::Post).map_err(|error| BadName(format!("{error}")));
        }
        check_type_name(type_name)?;
        check_id("an id", id)?;
        Ok(Self::Named([type_name, ":", id].into_iter().collect()))
    }

    /// Reads what it displays as.
    pub fn unescape(text: &str) -> Option<Self> {
        let (type_name, id) = text.split_once(':')?;
        Self::new(type_name, &unescape(id)?).ok()
    }

    /// Reads the short form, in which a post is only its number.
    pub fn from_short(text: &str) -> Option<Self> {
        PostId::from_digits(text).map(Self::Post).or_else(|| Self::unescape(text))
    }

    /// A post's number; any other target as it displays.
    pub fn short(&self) -> String {
        self.post().map_or_else(|| self.to_string(), |post| post.to_string())
    }

    pub fn post(&self) -> Option<PostId> {
        match self {
            Self::Post(post) => Some(*post),
            Self::Named(_) => None,
        }
    }

    pub fn type_name(&self) -> &str {
        self.name().map_or(POST, |name| split(name).0)
    }

    pub fn id(&self) -> Cow<'_, str> {
        match self {
            Self::Post(post) => post.to_string().into(),
            Self::Named(name) => split(name).1.into(),
        }
    }

    /// Whether a back end creates it. Any other target is there, with counts of zero, from the start.
    pub fn must_be_created(&self) -> bool {
        self.post().is_some()
    }

    /// The same on every host. It stands for the target where a rare collision only costs time.
    pub fn digest(&self) -> u64 {
        match self {
            Self::Post(post) => xxh3_64(&post.get().to_le_bytes()),
            Self::Named(name) => xxh3_64(name.as_bytes()),
        }
    }

    /// The last byte of its number, whichever it gets.
    pub(crate) fn last_byte(&self) -> u8 {
        self.post().map_or_else(|| self.digest() as u8, |post| post.get() as u8)
    }

    pub(crate) fn stored(id: TargetId, name: &str) -> Self {
        id.post().map_or_else(|| Self::Named(name.into()), Self::Post)
    }

    /// Its key in `thumbup_target`, unless it is a post.
    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Post(_) => None,
            Self::Named(name) => Some(name),
        }
    }
}

impl From<PostId> for Target {
    fn from(post: PostId) -> Self {
        Self::Post(post)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Post(post) => write!(f, "{POST}:{post}"),
            Self::Named(name) => {
                let (type_name, id) = split(name);
                [type_name, ":"]
                    .into_iter()
                    .chain(utf8_percent_encode(id, ESCAPED))
                    .try_for_each(|it| f.write_str(it))
            }
        }
    }
}

impl serde::Serialize for Target {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.short())
    }
}

impl<'de> serde::Deserialize<'de> for Target {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let target = Self::from_short(&String::deserialize(deserializer)?);
        target.ok_or_else(|| serde::de::Error::custom("not a target"))
    }
}

/// A target's number in the tables. A post's is its id. Any other target has a negative one for as
/// long as it has reactions, hidden or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TargetId(pub(crate) i64);

impl TargetId {
    pub(crate) fn post(self) -> Option<PostId> {
        PostId::new(self.0)
    }
}

impl From<PostId> for TargetId {
    fn from(post: PostId) -> Self {
        Self(post.get())
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub fn check_type_name(name: &str) -> Result<(), BadName> {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    if name == "thumb" {
        return Err(BadName("\"thumb\" cannot be a type: hot lists use it for users' keys".into()));
    }
    if !(1..=MAX_TYPE_BYTES).contains(&name.len()) || !name.bytes().all(is_allowed) {
        let rule = format_args!("a type is 1 to {MAX_TYPE_BYTES} of a-z, 0-9, _ and -");
        return Err(BadName::new(rule, name));
    }
    Ok(())
}

fn check_id(what: &str, text: &str) -> Result<(), BadName> {
    if !(1..=MAX_ID_BYTES).contains(&text.len()) {
        return Err(BadName(format!("{what} is 1 to {MAX_ID_BYTES} bytes, not {}", text.len())));
    }
    check_segment(what, text)
}

/// URLs resolve `.` and `..` away, escaped or not.
pub(crate) fn check_segment(what: &str, text: &str) -> Result<(), BadName> {
    if text.chars().any(char::is_control) || text == "." || text == ".." {
        let rule = format_args!("{what} is text without control characters, other than . and ..");
        return Err(BadName::new(rule, text));
    }
    Ok(())
}

/// The first half of its SHA-256, which does not tell the text.
pub(crate) fn sha256_half(text: &str) -> [u8; 16] {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    *hash.as_ref().first_chunk().expect("256 bits")
}

fn split(name: &str) -> (&str, &str) {
    name.bytes()
        .position(|byte| byte == b':')
        .map_or((name, ""), |at| (&name[..at], &name[at + 1..]))
}

fn escape(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ESCAPED).into()
}

fn unescape(text: &str) -> Option<Cow<'_, str>> {
    percent_decode_str(text).decode_utf8().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_in_range_are_a_number_and_other_text_is_itself() {
        let seven = User::Number(UserId::new(7).unwrap());
        assert_eq!("7".parse::<User>().unwrap(), seven);
        assert_eq!(UserIds::Numeric.resolve("007".parse().unwrap()), seven);
        for text in ["007", "0", "-5", "+5", "9223372036854775808", "7 ", "é", &"x".repeat(255)] {
            assert_eq!(text.parse::<User>().unwrap(), User::Text(text.into()));
        }
        for text in ["", ".", "..", "a\nb", "a\u{7f}", "\u{85}", &"é".repeat(128)] {
            assert!(text.parse::<User>().is_err() && Target::new("a", text).is_err(), "{text}");
        }
    }

    #[test]
    fn escaping_leaves_no_separator_and_can_be_undone() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let alphabet: Vec<_> = " :%@=,.aZ0é👍/+".chars().collect();
            let letters = (0..rng.usize(3..9)).map(|_| rng.choice(&alphabet));
            let text: String = letters.flatten().collect();
            let (user, target) = (text.parse::<User>().unwrap(), Target::new("a", &text).unwrap());
            assert!(!user.escaped().contains([' ', ':', '@', '=', ',']));
            assert_eq!(User::unescape(&user.escaped()), Some(user));
            assert_eq!((target.type_name(), &*target.id()), ("a", &*text));
            assert_eq!(Target::from_short(&target.short()), Some(target));
        }
        assert_eq!(Target::new("a", "b c/é!").unwrap().to_string(), "a:b%20c%2F%C3%A9!");
        assert_eq!(Target::unescape("post:042").unwrap().short(), "42");
    }
}
