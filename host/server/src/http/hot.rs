//! `/v1/hot`: the ranking, and what an operator can do about a key.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Serialize;
use thumbup_backends::request_id;
use thumbup_core::Config;
use thumbup_store::{Invalidation, rfc3339};
use warp::Reply as _;
use warp::http::StatusCode;

use super::input;
use super::reactions::names;
use super::reply::{self, Problem, Reply};
use super::schema::{DateTime, OrNull};
use crate::app::App;
use crate::observe::fleet::{ActiveRule, HotKey, MAX_RULES, Scope};
use crate::observe::key::Key;
use crate::observe::measures::{Measure, Rates};
use crate::tiers::l1::Rule;

pub(super) const KEY_FORMS: &str =
    "a key is <type>:<id>, thumb:<user>:<post> or thumb:<user>:<type>:<id>";
const PIN_SECONDS: u32 = 3_600;
const MAX_SECONDS: u32 = 30 * 86_400;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Rates")]
struct PerSecond {
    per_second: f64,
    reads_per_second: f64,
    writes_per_second: f64,
    bytes_per_second: f64,
    backend_ms_per_second: f64,
}

impl From<Rates> for PerSecond {
    fn from(rates: Rates) -> Self {
        let round = |rate: f64| (rate * 10.0).round() / 10.0;
        Self {
            per_second: round(rates.of(Measure::Accesses)),
            reads_per_second: round(rates.of(Measure::Reads)),
            writes_per_second: round(rates.of(Measure::Writes)),
            bytes_per_second: round(rates.of(Measure::Bytes)),
            backend_ms_per_second: round(rates.of(Measure::Time) / 1_000.0),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct HotKeys {
    keys: Vec<Row>,
    total: PerSecond,
    hosts: usize,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Row {
    key: String,
    count: u64,
    #[serde(flatten)]
    rates: PerSecond,
    cached: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "RuleName")]
    rule: Option<RuleName>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum RuleName {
    Pin,
    Bar,
}

impl From<Rule> for RuleName {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::Pin => Self::Pin,
            Rule::Bar => Self::Bar,
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Rule")]
pub(super) struct RuleBody {
    key: String,
    rule: RuleName,
    #[schemars(with = "OrNull<DateTime>")]
    until: Option<String>,
}

impl From<ActiveRule> for RuleBody {
    fn from(ActiveRule { key, rule, until_unix_ms }: ActiveRule) -> Self {
        let until = until_unix_ms.map(|until| rfc3339(until / 1_000));
        Self { key: key.name(), rule: rule.into(), until }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Rules {
    rules: Vec<RuleBody>,
}

pub(super) async fn list(app: &App, query: &str) -> Reply {
    let measures = ["count", "reads", "writes", "bytes", "time"].into_iter().zip(Measure::ALL);
    let by = input::choice(query, "by", measures)?;
    let limit = input::number(query, "limit", 1..=Config::MAX_K)?.unwrap_or(100);
    let ranking = app.fleet.rank(by, scope(query)?, limit).await;
    let keys = ranking.keys.into_iter().map(|HotKey { key, count, rates, cached, title }| {
        let rule = Key::parse(&key).and_then(|key| app.l1.rule(&key)).map(RuleName::from);
        Row { key, count, rates: rates.into(), cached, title, rule }
    });
    Ok(reply::json(&HotKeys {
        keys: keys.collect(),
        total: ranking.total.into(),
        hosts: ranking.hosts,
    }))
}

pub(super) fn scope(query: &str) -> Result<Scope, Problem> {
    input::choice(query, "scope", [("fleet", Scope::Fleet), ("host", Scope::Host)])
}

/// Holds the secret seed.
pub(super) fn snapshot(app: &App) -> Reply {
    Ok(reply::binary(app.hot.snapshot().to_bytes()))
}

/// `mask` may change each rule's key.
pub(super) fn rules(app: &App, mask: impl Fn(&mut String)) -> Reply {
    let mut rules: Vec<_> = app.fleet.rules.list().into_iter().map(RuleBody::from).collect();
    rules.iter_mut().for_each(|rule| mask(&mut rule.key));
    Ok(reply::json(&Rules { rules }))
}

/// `action` is `pin`, `bar` or `purge`.
pub(super) async fn act(
    app: &App,
    client: IpAddr,
    method: &str,
    [key, action]: [&str; 2],
    query: &str,
) -> Reply {
    let key = Key::parse(&input::segment(key)?)
        .ok_or(Problem::bad_request(KEY_FORMS))?
        .resolve(app.user_ids);
    let (Key::Target(target) | Key::Mine(_, target)) = &key;
    if app.types.get(target.type_name()).is_none() {
        app.types.reload().await?;
    }
    names::declared_type(app, target.type_name()).map_err(Problem::bad_request)?;
    let (name, done) = (key.name(), StatusCode::NO_CONTENT.into_response());
    let request_id = request_id::current();
    match (Rule::parse(action), method) {
        (Some(rule), "PUT") => {
            // A misspelt limit must not make a bar last for ever.
            if form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name != "seconds") {
                return Err(Problem::bad_request("the only parameter here is seconds"));
            }
            let seconds = input::number(query, "seconds", 1..=MAX_SECONDS)?;
            let seconds = seconds.or((rule == Rule::Pin).then_some(PIN_SECONDS));
            let Some(standing) = app.fleet.rules.set(key, rule, seconds).await? else {
                let detail = format!("{MAX_RULES} keys are pinned or barred already");
                return Err(Problem::new(StatusCode::CONFLICT, detail));
            };
            tracing::info!(key = %name, seconds, by = %client, request_id, "operator action: {action}");
            Ok(reply::json(&RuleBody::from(standing)))
        }
        (Some(rule), "DELETE") => {
            app.fleet.rules.lift(&key, rule).await?;
            tracing::info!(key = %name, by = %client, request_id, "operator action: un{action}");
            Ok(done)
        }
        (Some(_), _) => Err(Problem::wrong_method("PUT, DELETE")),
        (None, "POST") => {
            match key {
                Key::Target(target) => {
                    app.tiers.invalidate(&Invalidation::of(vec![target])).await?
                }
                Key::Mine(user, target) => app.writer.purge(&user, &target).await?,
            }
            tracing::info!(key = %name, by = %client, request_id, "operator action: purge");
            Ok(done)
        }
        (None, _) => Err(Problem::wrong_method("POST")),
    }
}
