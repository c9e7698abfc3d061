//! Logs of HTTP requests. Each format cuts a line into values under nginx's names, or its own, and
//! `slots` finds the fields among those. A field is right or its line is reported.

mod combined;
mod slots;
mod template;
mod w3c;

use std::sync::LazyLock;

use thumbup_redis::Use;

use self::slots::{Slot, Values};
pub(super) use self::template::Template;
pub(super) use self::w3c::is_header as is_w3c_header;
use super::batch::{Fault, Sink};
use super::query::Query;

/// The formats of Envoy, Istio, AWS's load balancers and HAProxy. A line may have more fields at its end.
static KNOWN: LazyLock<[Template; 7]> = LazyLock::new(|| {
    let envoy = r#"[$time_iso8601] "$request" $status $response_flags"#;
    let details = r#"$response_code_details $termination_details "$failure_reason""#;
    let sizes = r#"$bytes_received $bytes_sent $duration $upstream_service_time "$http_x_forwarded_for" "$http_user_agent""#;
    let upstream = r#""$request_id" "$host" "$upstream_host""#;
    let istio = "$upstream_cluster $upstream_local_address $downstream_local_address \
                 $downstream_remote_address $requested_server_name $route_name";
    let aws = r#"$time_iso8601 $elb $client_and_port $target $request_processing_time $target_processing_time $response_processing_time $status $target_status_code $bytes_received $bytes_sent "$request" "$http_user_agent""#;
    let haproxy = r#"$client_and_port [$time_local] $frontend $backend/$server $tq/$tw/$tc/$tr/$duration $status $bytes_sent $request_cookie $response_cookie $termination_state $connections $queues $captures"$request""#;
    [
        format!("{envoy} {sizes} {upstream}"),
        format!("{envoy} {sizes}"),
        format!("{envoy} {details} {sizes} {upstream} {istio}"),
        format!("{envoy} {details} {sizes} {upstream}"),
        format!("$type {aws}"),
        aws.into(),
        haproxy.into(),
    ]
    .map(|format| Template::built_in(&format))
});

/// Which requests are events.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Requests {
    All,
    /// Those that a shared cache may answer.
    Cacheable,
    /// Also those that make it drop their URL, as deletes.
    CacheableOrChanging,
}

pub(super) struct Parser<'a> {
    query: &'a Query<String>,
    requests: Requests,
    /// The only format, if one was given.
    custom: Option<(&'a Template, Plan)>,
    /// For the lines below the last W3C header.
    w3c: Option<(w3c::Header, Plan)>,
    combined: Plan,
    known: Vec<Plan>,
}

/// Where one format has the fields that are needed.
struct Plan {
    query: Query<Slot>,
    method: Slot,
    status: Slot,
    host: Slot,
}

impl Plan {
    fn new(query: &Query<String>, names: &[impl AsRef<str>]) -> Self {
        let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
        let find = |name: &str| Slot::find(name, &names);
        Self {
            query: query.map(|name| find(name)),
            method: find("method"),
            status: find("status"),
            host: find("host"),
        }
    }

    /// By the defaults of RFC 9110 and 9111. A 304 is a read of something that is cached elsewhere.
    fn use_of(&self, values: &Values, requests: Requests) -> Result<Option<Use>, Fault> {
        if requests == Requests::All {
            return Ok(Some(Use::Read));
        }
        let (method, status) =
            (self.method.get_or(values, b"GET")?, self.status.get_or(values, b"200")?);
        let is_cacheable = matches!(
            &*status,
            b"200" | b"203" | b"204" | b"206" | b"300" | b"301" | b"304" | b"308" | b"404" | b"410"
        );
        Ok(match (&*method, &*status) {
            (b"GET" | b"HEAD", _) => is_cacheable.then_some(Use::Read),
            (b"POST" | b"PUT" | b"PATCH" | b"DELETE", [b'2' | b'3', _, _]) => {
                (requests == Requests::CacheableOrChanging).then_some(Use::Delete)
            }
            _ => None,
        })
    }
}

impl<'a> Parser<'a> {
    pub(super) fn new(
        query: &'a Query<String>,
        requests: Requests,
        custom: Option<&'a Template>,
    ) -> Self {
        Self {
            query,
            requests,
            custom: custom.map(|it| (it, Plan::new(query, &it.names()))),
            w3c: None,
            combined: Plan::new(query, &combined::NAMES),
            known: KNOWN.iter().map(|it| Plan::new(query, &it.names())).collect(),
        }
    }

    /// Returns false for a line that is no entry, such as a header.
    pub(super) fn parse(&mut self, line: &[u8], out: &mut impl Sink) -> Result<bool, Fault> {
        if line.starts_with(b"#") && self.custom.is_none() {
            if let Some(header) = w3c::Header::parse(line) {
                let plan = Plan::new(self.query, &header.names);
                self.w3c = Some((header, plan));
            }
            return Ok(false);
        }
        let (values, plan) = match (&self.custom, &self.w3c) {
            (Some((template, plan)), _) => {
                (template.split(line).ok_or("does not fit --nginx-format")?, plan)
            }
            (None, Some((header, plan))) => (header.split(line)?, plan),
            (None, None) => {
                let (values, index) =
                    split(line).ok_or("is in no format that is known; see --nginx-format")?;
                (values, index.map_or(&self.combined, |index| &self.known[index]))
            }
        };
        // To a cache, one path on two hosts is two URLs.
        let is_for_cache = self.requests != Requests::All && self.query.keys == ["url"];
        let host = is_for_cache.then(|| plan.host.get(&values).ok()).flatten();
        let get = |slot: &Slot| match &host {
            Some(host) if std::ptr::eq(slot, &plan.query.keys[0]) => {
                Ok([&**host, &*slot.get(&values)?].concat().into())
            }
            _ => slot.get(&values),
        };
        match plan.use_of(&values, self.requests)? {
            Some(kind) => plan.query.ask(get, kind, out)?,
            None => out.leave_out(),
        }
        Ok(true)
    }
}

pub(super) fn is_entry(line: &[u8]) -> bool {
    split(line).is_some()
        || is_w3c_header(line)
        || line.starts_with(b"#Version: 1")
        || line.starts_with(b"#Software: ")
}

/// Also gives the format's place among [`KNOWN`], unless it is the combined one.
fn split(line: &[u8]) -> Option<(Values<'_>, Option<usize>)> {
    let combined = || Some((combined::split(line)?, None));
    let known =
        |line| KNOWN.iter().zip(0..).find_map(|(it, index)| Some((it.split(line)?, Some(index))));
    // Envoy's lines would pass for combined ones.
    if line.starts_with(b"[") {
        return known(line).or_else(combined);
    }
    // Syslog or a container's runtime may have put some words in front.
    let rests = memchr::memchr_iter(b' ', line).take(8).map(|space| &line[space + 1..]);
    combined().or_else(|| [line].into_iter().chain(rests).find_map(known))
}
