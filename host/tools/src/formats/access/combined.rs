//! The common and combined logs of nginx and Apache:
//! `ip - user [time] "GET /url HTTP/1.1" status bytes "referer" "agent"`.
//! Anything may come before and after, such as a virtual host or a request's time.

use smallvec::{SmallVec, smallvec};

use super::slots::{Values, address};
use crate::formats::fields::{quoted, word};

pub(super) const NAMES: [&str; 9] = [
    "remote_addr",
    "remote_user",
    "time_local",
    "request",
    "status",
    "body_bytes_sent",
    "http_referer",
    "http_user_agent",
    "host",
];

pub(super) fn split(line: &[u8]) -> Option<Values<'_>> {
    let time_end = memchr::memchr_iter(b']', line).find(|&at| line[at..].starts_with(b"] \""))?;
    let time_start = memchr::memrchr(b'[', &line[..time_end])?;
    let time = &line[time_start + 1..time_end];
    let (request, rest) = quoted(&line[time_end + 2..])?;
    let (status, rest) = word(rest);
    let (bytes, rest) = word(rest);
    let is_number = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
    if !is_number(status) || !is_number(bytes) && bytes != b"-" {
        return None;
    }
    let who = line[..time_start].trim_ascii();
    let (client, user) = client_and_user(who);
    // A virtual host is a name right before the client.
    let (first, others) = word(who);
    let is_name = address(first).is_none() && first.iter().any(u8::is_ascii_alphabetic);
    let host = Some(first).filter(|_| is_name && client.is_some_and(|it| others.starts_with(it)));
    // Otherwise the two are swapped, or this is a form of Envoy's, which has its flags there.
    let status = Some(status).filter(|status| status.len() == 3);
    let bytes = status.and(Some(bytes)).filter(|_| bytes != b"-" || !time.ends_with(b"Z"));
    // One quoted value alone could be either.
    let pair = quoted(rest).and_then(|(referer, rest)| Some((referer, quoted(rest)?.0)));
    let (referer, agent) = pair
        .filter(|(referer, _)| !referer.starts_with(b"Mozilla/") && address(referer).is_none())
        .unzip();
    Some(smallvec![client, user, Some(time), Some(request), status, bytes, referer, agent, host])
}

/// Between the two stands what identd said, which is nearly always `-`.
fn client_and_user(who: &[u8]) -> (Option<&[u8]>, Option<&[u8]>) {
    let spaces = memchr::memchr_iter(b' ', who).map(|space| space + 1);
    let starts: SmallVec<[usize; 8]> = [0].into_iter().chain(spaces).collect();
    let at = |index: usize| word(&who[starts[index]..]).0;
    let places = || 0..starts.len().saturating_sub(2);
    let has_dash = |index: &usize| at(index + 1) == b"-";
    let is_address = |index: &usize| address(at(*index)).is_some();
    let found = match starts.len() {
        3 => Some(0),
        _ => places().filter(has_dash).find(is_address).or_else(|| places().find(has_dash)),
    };
    let Some(last) = found.or_else(|| places().rfind(is_address)) else { return (None, None) };
    let mut user = &who[starts[last + 2]..];
    // A name before three places is a virtual host's, and the first dash is for the client.
    let is_host = user.starts_with(b"- ") && !is_address(&last);
    user = user.strip_prefix(b"- ").unwrap_or(user);
    // X-Forwarded-For lists the client first.
    let first = last - (0..last).rev().take_while(|&index| at(index).ends_with(b",")).count();
    (Some(&who[starts[first]..starts[last + 1] - 1]).filter(|_| !is_host), Some(user))
}
