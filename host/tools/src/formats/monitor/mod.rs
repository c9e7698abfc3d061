//! The output of Redis's MONITOR: `1700000000.123456 [0 127.0.0.1:5000] "GET" "key"`.
//!
//! A script shows as its own line, and a line from `lua` for each call that it makes. One run counts
//! once for each key that it names or touches, and as a write where a call wrote.

mod call;
mod proxy_model;
mod scripts;

use anyhow::Context;
use thumbup_redis::Use;

pub(super) use self::call::without_arguments;
pub(crate) use self::call::{Call, machine};
use self::proxy_model::ProxyModel;
pub(crate) use self::scripts::Scripts;
use super::batch::{Event, Fault, Sink};
use super::fields::is_alike;
use super::query::Query;
use crate::cache_model::Read;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Key,
    Command,
    Client,
    Database,
    Time,
}

/// Reads a capture for a query.
pub(super) struct Parser {
    query: Query<Field>,
    scripts: Scripts,
    proxy: Option<ProxyModel>,
}

/// Adds to each read that is not left out what the proxy would have done with its command.
struct Proxied<'a, S>(&'a mut S, Read);

impl<S: Sink> Sink for Proxied<'_, S> {
    fn push(&mut self, event: Event) {
        if event.kind == Use::Read {
            self.0.note_proxied(self.1);
        }
        self.0.push(event);
    }

    fn leave_out(&mut self) {
        self.0.leave_out();
    }
}

impl Parser {
    pub(super) fn new(query: &Query<String>, with_proxy: bool) -> anyhow::Result<Self> {
        let all = [
            ("key", Field::Key),
            ("command", Field::Command),
            ("client", Field::Client),
            ("db", Field::Database),
            ("time", Field::Time),
        ];
        let query = query.try_map(|name| {
            let found = all.iter().find(|it| is_alike(it.0, name)).map(|it| it.1);
            found.with_context(|| {
                format!("MONITOR has no {name:?}, but key, command, client and db")
            })
        })?;
        Ok(Self { query, scripts: Scripts::default(), proxy: with_proxy.then(ProxyModel::new) })
    }

    pub(super) fn parse(&mut self, line: &[u8], out: &mut impl Sink) -> Result<(), Fault> {
        let Some(call) = Call::parse(line)? else { return Ok(()) };
        if call.command.is_none() && needs_keys(&self.query) {
            return Err("has a command whose keys are not known".into());
        }
        let mut outcome = Ok(());
        let Self { query, scripts, proxy } = self;
        scripts
            .add(&call, &mut |call| outcome = outcome.clone().and(play(query, proxy, call, out)));
        outcome
    }

    pub(super) fn finish(&mut self, out: &mut impl Sink) -> Result<(), Fault> {
        let mut outcome = Ok(());
        self.scripts.end(&mut |call| outcome = play(&self.query, &mut self.proxy, call, out));
        outcome
    }
}

fn needs_keys(query: &Query<Field>) -> bool {
    query.keys.iter().chain(query.conditions.iter().map(|it| &it.0)).any(|it| *it == Field::Key)
}

fn play(
    query: &Query<Field>,
    proxy: &mut Option<ProxyModel>,
    call: &Call,
    out: &mut impl Sink,
) -> Result<(), Fault> {
    match proxy {
        Some(proxy) => ask(query, call, &mut Proxied(out, proxy.serve(call))),
        None => ask(query, call, out),
    }
}

/// Once for each key if the query names keys, and else once for the call.
fn ask(query: &Query<Field>, call: &Call, out: &mut impl Sink) -> Result<(), Fault> {
    let mut once = |key: &[u8], kind| {
        let get = |field: &Field| {
            Ok(match field {
                Field::Key => key.into(),
                Field::Command => call.name().into(),
                Field::Client => machine(call.client).into(),
                Field::Database => call.database.into(),
                Field::Time => (call.unix_us / 1_000).to_string().into_bytes().into(),
            })
        };
        query.ask(get, kind, out)
    };
    match needs_keys(query) {
        true => call.keys.iter().try_for_each(|(key, kind)| once(key, *kind)),
        false => once(b"", call.kind()),
    }
}
