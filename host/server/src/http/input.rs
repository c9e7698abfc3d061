//! Bodies, paths and query strings, within their limits.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use bytes::{Buf, BufMut};
use futures_util::{Stream, StreamExt};
use itertools::Itertools;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use warp::http::StatusCode;

use super::reply::Problem;

/// Room for the longest post with every byte escaped.
const MAX_BODY_BYTES: usize = 512 * 1024;
/// Room for 1,000 items with the longest ids, and every byte of them escaped.
pub(super) const MAX_BATCH_BYTES: usize = 4 << 20;
const BODY_DEADLINE: Duration = Duration::from_secs(10);

pub(super) trait Body: Stream<Item = Result<Self::Chunk, warp::Error>> + Send {
    type Chunk: Buf + Send;
}

impl<S: Stream<Item = Result<B, warp::Error>> + Send, B: Buf + Send> Body for S {
    type Chunk = B;
}

/// Reads a body that holds one JSON object.
pub(super) async fn json<T: DeserializeOwned>(body: impl Body) -> Result<T, Problem> {
    json_within(body, MAX_BODY_BYTES).await
}

pub(super) async fn json_within<T: DeserializeOwned>(
    body: impl Body,
    max_bytes: usize,
) -> Result<T, Problem> {
    parse_json(&bytes(body, max_bytes).await?)
}

/// The same for a body that may be left out.
pub(super) async fn optional_json<T: DeserializeOwned + Default>(
    body: impl Body,
) -> Result<T, Problem> {
    let bytes = bytes(body, MAX_BODY_BYTES).await?;
    if bytes.trim_ascii().is_empty() { Ok(T::default()) } else { parse_json(&bytes) }
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    // Some editors start a file with a byte-order mark, which RFC 8259 lets a parser ignore.
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // serde would also take an array as the fields in order.
    if !text.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::bad_request("the body must be a JSON object, in UTF-8"));
    }
    serde_json::from_slice(text).map_err(|error| {
        let cause: String = error.to_string().chars().take(300).collect();
        Problem::bad_request(format!("bad JSON body: {cause}"))
    })
}

pub(super) async fn bytes(body: impl Body, max_bytes: usize) -> Result<Vec<u8>, Problem> {
    let late = Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took over 10 seconds to arrive");
    tokio::time::timeout(BODY_DEADLINE, read(body, max_bytes)).await.map_err(|_| late)?
}

async fn read(body: impl Body, max_bytes: usize) -> Result<Vec<u8>, Problem> {
    let mut body = std::pin::pin!(body);
    let mut bytes = Vec::new();
    while let Some(chunk) = body.next().await {
        let chunk = chunk.map_err(|_| Problem::bad_request("the body was cut short"))?;
        if bytes.len() + chunk.remaining() > max_bytes {
            let detail = format!("this body may have {max_bytes} bytes");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
        }
        bytes.put(chunk);
    }
    Ok(bytes)
}

/// Text from a URL. Replacing bytes that are not UTF-8 would make different ids the same.
pub(super) fn segment(escaped: &str) -> Result<Cow<'_, str>, Problem> {
    let text = percent_decode_str(escaped).decode_utf8();
    text.map_err(|_| Problem::bad_request("the URL has escapes that are not UTF-8"))
}

/// The start of a caller's text, for a message.
pub(super) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(40)]
}

/// Refuses any other parameter, and a repeat of any but `id`, which lists targets.
pub(super) fn only_parameters(query: &str, allowed: &[&str]) -> Result<(), Problem> {
    if query.is_empty() {
        return Ok(());
    }
    segment(query)?;
    let names = || pairs(query).map(|(name, _)| decode(name));
    if let Some(name) = names().find(|name| !allowed.contains(&&**name)) {
        let right = if allowed.is_empty() { "none".into() } else { allowed.join(", ") };
        let detail =
            format!("there is no parameter {:?}; this route takes {right}", excerpt(&name));
        return Err(Problem::bad_request(detail));
    }
    let repeated = names().filter(|name| name != "id").duplicates().next();
    repeated
        .map_or(Ok(()), |name| Err(Problem::bad_request(format!("{name} is given more than once"))))
}

/// Every value of a query parameter.
pub(super) fn parameter<'a>(query: &'a str, name: &str) -> impl Iterator<Item = Cow<'a, str>> {
    pairs(query).filter(move |(key, _)| decode(key) == name).map(|(_, value)| decode(value))
}

/// Still escaped. A feed has a hundred, and decoding them all for each parameter would take a tenth of
/// its time.
fn pairs(query: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = query.split(['&']).filter(|pair| !pair.is_empty());
    pairs.map(|pair| pair.split_once(['=']).unwrap_or((pair, "")))
}

fn decode(escaped: &str) -> Cow<'_, str> {
    match escaped.bytes().any(|byte| matches!(byte, b'%' | b'+')) {
        true => {
            percent_decode_str(&escaped.replace('+', " ")).decode_utf8_lossy().into_owned().into()
        }
        false => escaped.into(),
    }
}

/// An empty value counts as none, since a client's URL template may leave one.
pub(super) fn given<'a>(query: &'a str, name: &str) -> Option<Cow<'a, str>> {
    parameter(query, name).find(|value| !value.is_empty())
}

/// Like [`number`], but an empty value counts as none.
pub(super) fn optional_number<T: FromStr + PartialOrd + Display>(
    query: &str,
    name: &str,
    range: RangeInclusive<T>,
) -> Result<Option<T>, Problem> {
    given(query, name).map_or(Ok(None), |_| number(query, name, range))
}

pub(super) fn number<T: FromStr + PartialOrd + Display>(
    query: &str,
    name: &str,
    range: RangeInclusive<T>,
) -> Result<Option<T>, Problem> {
    let number = parameter(query, name).next().map(|text| {
        let (min, max) = (range.start(), range.end());
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| Problem::bad_request(format!("{name} must be {min} to {max}")))
    });
    number.transpose()
}

/// In Unix milliseconds. A date alone is its midnight in UTC.
pub(super) fn time(query: &str, name: &str) -> Result<Option<i64>, Problem> {
    let Some(text) = given(query, name) else { return Ok(None) };
    let text = match text.contains(['T', 't']) {
        // The plus of an offset is often left unescaped.
        true => text.replace(' ', "+"),
        false if text.contains(':') => text.into(),
        false => format!("{text}T00:00:00Z"),
    };
    let time = text.parse::<Timestamp>().map_err(|_| {
        let forms =
            "a time with its zone, such as 2026-03-04T05:06:07Z, or a date, such as 2026-03-04";
        Problem::bad_request(format!("{name} must be {forms}"))
    })?;
    Ok(Some(time.as_millisecond()))
}

/// The first option is the default.
pub(super) fn choice<T>(
    query: &str,
    name: &str,
    options: impl IntoIterator<Item = (&'static str, T)> + Clone,
) -> Result<T, Problem> {
    let given = parameter(query, name).next();
    let is_given = |word: &str| given.as_ref().is_none_or(|given| given.eq_ignore_ascii_case(word));
    let chosen = options.clone().into_iter().find(|(word, _)| is_given(word));
    chosen.map(|(_, value)| value).ok_or_else(|| {
        let words = options.into_iter().map(|(word, _)| word).join(", ");
        Problem::bad_request(format!("{name} must be one of {words}"))
    })
}
