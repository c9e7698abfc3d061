//! Finds a field, such as `path` or `ip`, among the values of a line.

use std::borrow::Cow;
use std::net::IpAddr;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::formats::batch::Fault;
use crate::formats::fields::{is_alike, unescape};
use crate::formats::query::Value;

/// One for each of a format's names. `None` where this line does not have it for certain.
pub(super) type Values<'a> = SmallVec<[Option<&'a [u8]>; 24]>;

/// How a field is made of a value.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Whole,
    Path,
    RequestMethod,
    RequestUrl,
    RequestPath,
    Address,
    /// Or, if there is none, that in the value of this name.
    AddressOr(&'static str),
    /// From `address:port`, where IPv6 has no brackets. Syslog may have put words in front.
    BeforePort,
    /// The value, this byte and the value of that name, if there is one.
    With(u8, &'static str),
}

use Part::{
    Address, AddressOr, BeforePort, Path, RequestMethod, RequestPath, RequestUrl, Whole, With,
};

type Sources = &'static [(&'static str, Part)];

/// Each field's name, other names for it, and where formats have it, the best first.
const FIELDS: [(&str, &[&str], Sources); 11] = [
    (
        "path",
        &["uri"],
        &[
            ("request", RequestPath),
            ("request_uri", Path),
            ("cs-uri-stem", Whole),
            ("cs-uri", Path),
            ("uri", Whole),
        ],
    ),
    (
        "url",
        &["request_uri"],
        &[
            ("request", RequestUrl),
            ("request_uri", Whole),
            ("cs-uri", Whole),
            ("cs-uri-stem", With(b'?', "cs-uri-query")),
            ("uri", With(b'?', "args")),
            ("uri", With(b'?', "query_string")),
        ],
    ),
    (
        "ip",
        &["remote_addr", "client", "address"],
        &[
            ("remote_addr", Address),
            ("c-ip", Address),
            ("client_and_port", BeforePort),
            ("http_x_forwarded_for", AddressOr("downstream_remote_address")),
            ("http_x_forwarded_for", Address),
        ],
    ),
    ("user", &["remote_user"], &[("remote_user", Whole), ("cs-username", Whole)]),
    (
        "method",
        &["request_method"],
        &[("request", RequestMethod), ("request_method", Whole), ("cs-method", Whole)],
    ),
    ("status", &[], &[("status", Whole), ("sc-status", Whole)]),
    (
        "bytes",
        &["body_bytes_sent", "size"],
        &[("body_bytes_sent", Whole), ("bytes_sent", Whole), ("sc-bytes", Whole)],
    ),
    ("referer", &["http_referer", "referrer"], &[("http_referer", Whole), ("cs(Referer)", Whole)]),
    (
        "agent",
        &["http_user_agent", "user_agent"],
        &[("http_user_agent", Whole), ("cs(User-Agent)", Whole)],
    ),
    (
        "host",
        &[],
        &[
            ("host", Whole),
            ("http_host", Whole),
            ("x-host-header", Whole),
            ("cs-host", Whole),
            ("server_name", Whole),
        ],
    ),
    (
        "time",
        &[],
        &[
            ("time_local", Whole),
            ("time_iso8601", Whole),
            ("msec", Whole),
            ("date", With(b' ', "time")),
        ],
    ),
];

pub(super) enum Slot {
    Found {
        name: String,
        index: usize,
        part: Part,
        second: Option<usize>,
    },
    /// Why not.
    Missing(String),
}

impl Slot {
    /// Takes one of our names, or any of the format's own.
    pub(super) fn find(name: &str, names: &[&str]) -> Self {
        let place = |name: &str| names.iter().position(|it| is_alike(it, name));
        let locate = |&(source, part): &(&str, Part)| {
            let second = match part {
                With(_, second) | AddressOr(second) => Some(place(second)?),
                _ => None,
            };
            Some(Self::Found { name: name.into(), index: place(source)?, part, second })
        };
        let among = |sources: Sources| sources.iter().find_map(locate);
        let ours = FIELDS.iter().find(|it| is_alike(it.0, name)).and_then(|it| among(it.2));
        let own = || locate(&(name, if is_alike(name, "remote_addr") { Address } else { Whole }));
        let alias = || among(FIELDS.iter().find(|it| it.1.iter().any(|it| is_alike(it, name)))?.2);
        ours.or_else(own).or_else(alias).unwrap_or_else(|| {
            let found = FIELDS.iter().filter(|it| among(it.2).is_some()).map(|it| it.0);
            let all = found.chain(names.iter().copied()).unique().take(50);
            Self::Missing(format!(
                "has no {name}, but {}",
                all.map(|it| format!("{it:.40}")).join(", ")
            ))
        })
    }

    pub(super) fn get<'a>(&self, values: &Values<'a>) -> Value<'a> {
        let (name, index, part, second) = match self {
            Self::Found { name, index, part, second } => (name, *index, *part, *second),
            Self::Missing(fault) => return Err(fault.clone().into()),
        };
        let value = values[index].ok_or_else(|| format!("has no {name}"))?;
        let no_address = || Fault::from("has no address");
        Ok(unescape(match part {
            Whole => value,
            Path => path(value),
            RequestMethod => request(value)?.0,
            RequestUrl => request(value)?.1,
            RequestPath => path(request(value)?.1),
            Address => address(value).or_else(|| host_name(value)).ok_or_else(no_address)?,
            AddressOr(_) => {
                address(value).or_else(|| address(values[second?]?)).ok_or_else(no_address)?
            }
            BeforePort => {
                let end = memchr::memrchr(b':', value).ok_or_else(no_address)?;
                let start = memchr::memrchr(b' ', &value[..end]).map_or(0, |space| space + 1);
                address(&value[start..end]).ok_or_else(no_address)?
            }
            With(between, _) => match second.and_then(|index| values[index]) {
                None | Some(b"" | b"-") => value,
                Some(rest) => {
                    return Ok(unescape(&[value, &[between], rest].concat()).into_owned().into());
                }
            },
        }))
    }

    /// With a default for a format that does not have the field at all.
    pub(super) fn get_or<'a>(&self, values: &Values<'a>, default: &'a [u8]) -> Value<'a> {
        if let Self::Missing(_) = self { Ok(Cow::Borrowed(default)) } else { self.get(values) }
    }
}

/// The first of a list, without its port, if it is an IP address.
pub(super) fn address(value: &[u8]) -> Option<&[u8]> {
    let first = str::from_utf8(value).ok()?.split(',').next()?.trim();
    let bare = match (first.strip_prefix('['), first.split_once(':')) {
        (Some(rest), _) => rest.split(']').next()?,
        (None, Some((v4, port))) if !port.contains(':') => v4,
        _ => first,
    };
    bare.split('%').next()?.parse::<IpAddr>().is_ok().then_some(bare.as_bytes())
}

/// Apache can log a client's name, and nginx writes `unix:` for a socket.
fn host_name(value: &[u8]) -> Option<&[u8]> {
    let is_name = value.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(byte))
        && value.iter().any(u8::is_ascii_alphabetic);
    (is_name && value != b"unknown" || value == b"unix:").then_some(value)
}

/// The method and the URL of a request's first line.
fn request(line: &[u8]) -> Result<(&[u8], &[u8]), Fault> {
    let (method, rest) = line.split_at(memchr::memchr(b' ', line).unwrap_or(line.len()));
    let version = memchr::memrchr(b' ', rest).filter(|&at| rest[at..].starts_with(b" HTTP/"));
    let url = rest[..version.unwrap_or(rest.len())].trim_ascii_start();
    let is_method = method.iter().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(byte));
    if is_method && method != b"-" && !url.is_empty() {
        Ok((method, url))
    } else {
        Err("has no HTTP request".into())
    }
}

/// Without the query, and without the host that a request to a proxy has.
fn path(url: &[u8]) -> &[u8] {
    let url = &url[..memchr::memchr(b'?', url).unwrap_or(url.len())];
    let schemes: [&[u8]; 4] = [b"http://", b"https://", b"ws://", b"wss://"];
    match schemes.iter().find_map(|scheme| url.strip_prefix(*scheme)) {
        Some(rest) => memchr::memchr(b'/', rest).map_or(b"/", |at| &rest[at..]),
        None => url,
    }
}
