//! One JSON object on each line. A number stays the text that it is, so no id is rounded.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;
use thumbup_redis::Use;

use super::batch::{Fault, Sink};
use super::fields::is_alike;
use super::query::{Query, TIME_NAMES};

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

pub(super) type Object<'a> = BTreeMap<Text<'a>, &'a RawValue>;

pub(super) struct Paths {
    query: Query<String>,
    /// The same for a member whose own name has the commas of `--field`.
    whole: Option<Query<String>>,
}

impl Paths {
    pub(super) fn new(query: &Query<String>, whole: &str) -> Self {
        // In JSON a point is never a separator of thousands.
        let query =
            Query { decimal: query.decimal.or(Some('.')), ..query.map(|it| plain_path(it)) };
        let whole = (query.keys.len() > 1)
            .then(|| Query { keys: vec![plain_path(whole)], ..query.clone() });
        Self { query, whole }
    }

    pub(super) fn parse(&self, line: &[u8], out: &mut impl Sink) -> Result<(), Fault> {
        let object = object(line)?;
        let has_whole = |it: &&Query<String>| object.keys().any(|name| name.0 == it.keys[0]);
        let get = |path: &String| {
            // An empty path stands for whichever member has the time.
            let time = || TIME_NAMES.into_iter().find(|name| find(&object, name).is_some());
            let path =
                if path.is_empty() { time().ok_or("has no time; see --time-field")? } else { path };
            Ok(match scalar(&object, path)? {
                Cow::Borrowed(text) => text.as_bytes().into(),
                Cow::Owned(text) => text.into_bytes().into(),
            })
        };
        self.whole.as_ref().filter(has_whole).unwrap_or(&self.query).ask(get, Use::Read, out)
    }
}

/// Takes a path as jq and JSONPath write it too: `.a[0]` and `$.a[0]`.
pub(super) fn plain_path(path: &str) -> String {
    let path = path.strip_prefix("$.").or(path.strip_prefix('.')).unwrap_or(path);
    path.replace('[', ".").replace(']', "")
}

pub(super) fn object(line: &[u8]) -> Result<Object<'_>, Fault> {
    let line = str::from_utf8(line).map_err(|_| "is not UTF-8, as JSON must be")?;
    serde_json::from_str(line).map_err(|_| match line.starts_with('[') {
        true => "begins an array; jq -c '.[]' puts each object on a line".into(),
        false => "is not a JSON object".into(),
    })
}

fn scalar<'a>(object: &Object<'a>, path: &str) -> Result<Cow<'a, str>, Fault> {
    let Some(json) = find(object, path).map(RawValue::get) else {
        let names = object.keys().take(12).map(|name| format!("{:.40}", name.0)).join(", ");
        return Err(format!("has no {path}, but {names}").into());
    };
    text_of(json, path)
}

/// A string's text, or a number or truth value as it is written.
pub(super) fn text_of<'a>(json: &'a str, path: &str) -> Result<Cow<'a, str>, Fault> {
    match json.as_bytes()[0] {
        b'"' => match serde_json::from_str(json) {
            Ok(Text(text)) => Ok(text),
            Err(_) => Err(format!("has half of a surrogate pair in {path}").into()),
        },
        b'n' => Err(format!("has null in {path}").into()),
        b'{' | b'[' => match wrapped(json) {
            Some(inner) => text_of(inner.get(), path),
            None => Err(format!("has more than one value in {path}; name one of them").into()),
        },
        _ => Ok(json.into()),
    }
}

/// MongoDB writes an id, a time or a long number as `{"$oid": "…"}` and the like.
fn wrapped(json: &str) -> Option<&RawValue> {
    const WRAPPERS: [&str; 5] = ["$oid", "$uuid", "$date", "$numberLong", "$numberInt"];
    let members = serde_json::from_str::<Object>(json).ok()?;
    let (name, inner) = members.into_iter().exactly_one().ok()?;
    // Only a time is wrapped twice.
    let is_plain = !inner.get().starts_with('{') || name.0 == "$date" && inner.get().len() < 64;
    (WRAPPERS.contains(&&*name.0) && is_plain).then_some(inner)
}

/// The id or time in such a wrapper, or in one such as `ObjectId("…")`. Other text stays as it is.
pub fn unwrapped(text: &str) -> Cow<'_, str> {
    const WRAPPERS: [&str; 6] = ["ObjectId", "UUID", "ISODate", "NumberLong", "NumberInt", "Long"];
    if let Some((name, inner)) = text.strip_suffix(')').and_then(|it| it.split_once('('))
        && WRAPPERS.iter().any(|it| it.eq_ignore_ascii_case(name))
    {
        return inner.trim_matches(['"', '\'']).into();
    }
    text.starts_with('{').then(|| text_of(text, "").ok()).flatten().unwrap_or(text.into())
}

/// A name may have dots of its own, as `http.url` has in many logs.
pub(super) fn find<'a>(object: &Object<'a>, path: &str) -> Option<&'a RawValue> {
    let member = |name: &str| {
        let exact = object.iter().find(|(known, _)| known.0 == name);
        let alike = || {
            let is_match =
                |known: &str| known.contains('.') == name.contains('.') && is_alike(known, name);
            object.iter().filter(|(known, _)| is_match(&known.0)).exactly_one().ok()
        };
        exact.or_else(alike).map(|(_, value)| *value)
    };
    member(path).or_else(|| {
        let mut dots = path.match_indices('.');
        dots.find_map(|(at, _)| descend(member(&path[..at])?, &path[at + 1..]))
    })
}

fn descend<'a>(value: &'a RawValue, path: &str) -> Option<&'a RawValue> {
    if !value.get().starts_with('[') {
        return find(&serde_json::from_str(value.get()).ok()?, path);
    }
    let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
    let item = |index: &str| items.get(index.parse::<usize>().ok()?).copied();
    match path.split_once('.') {
        Some((index, rest)) => descend(item(index)?, rest),
        None => item(path),
    }
}
