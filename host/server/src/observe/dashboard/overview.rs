//! The history, cut to what one viewer asked. `web/app/host/types.ts` has the same shapes.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::Serialize;

use super::audience::Audience;
use super::history::{BusyKey, Change, Frame, History, SMOOTHING, Second};
use super::rows::{Row, round, rows, trend_samples};
use super::titles::Name;
use crate::observe::fleet::{ActiveRule, Scope, Vitals};
use crate::observe::key::Key;
use crate::observe::measures::Measure;
use crate::tiers::l1::Rule;

/// Longer than a like waits for a stuck back end, so that refusals show without a flicker.
const REFUSAL_SECONDS: usize = 6;
const EVENTS: usize = 30;
/// A moment this long after the frame before it has no record.
const GAP_MS: i64 = 5_000;

pub(crate) struct Question {
    pub(crate) scope: Scope,
    pub(crate) by: Measure,
    /// Only keys of this type.
    pub(crate) type_name: Option<String>,
    /// The viewer has the timeline up to here.
    pub(crate) since: i64,
    /// The moment to describe, or else the latest.
    pub(crate) at: Option<i64>,
}

#[derive(Serialize)]
pub(crate) struct Overview {
    points: Vec<Point>,
    moment: Option<Moment>,
    types: Vec<String>,
}

/// The time; reads a second from L1, L2, the database and stale; likes; errors; the p99 in ms;
/// reads that edge workers answered.
#[derive(Serialize)]
struct Point(i64, f32, f32, f32, f32, f32, f32, Option<f32>, f32);

#[derive(Serialize)]
struct Moment {
    at: i64,
    /// The means of the same seconds as the keys' rates.
    traffic: Point,
    /// Reads a second that asked the database about their user.
    user_lookups: f32,
    /// The target with the most requests, and the barred key with the most reads.
    hottest: Option<Row>,
    barred: Option<Row>,
    keys: Vec<Row>,
    /// How many keys a ranking of this age has at most.
    depth: usize,
    /// Only for a moment that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    rules: Option<Vec<PastRule>>,
    safety: Safety,
    events: Vec<Event>,
    /// In the last minute.
    entered: usize,
    left: usize,
}

#[derive(Serialize)]
struct Safety {
    hosts: u32,
    most_hosts: u32,
    /// This host cannot reach Redis, and so hears from no other.
    cut_off: bool,
    redis_down: u32,
    database_down: u32,
    backlog: i64,
    oldest_seconds: i64,
    sinks: BTreeMap<String, i64>,
    dropped_samples: u64,
    /// Per second, over the last [`REFUSAL_SECONDS`].
    refused_likes: f32,
    refused_reads: f32,
    limited: f32,
    refusal: Option<String>,
    recovered_at: Option<i64>,
    dead_letter_at: Option<i64>,
}

/// A pin or a bar that held at the moment.
#[derive(Serialize)]
struct PastRule {
    key: String,
    rule: &'static str,
    /// In Unix ms, like the timeline, where `/v1/hot/rules` has RFC 3339.
    until: Option<i64>,
}

#[derive(Serialize)]
struct Event {
    at: i64,
    change: Change,
    #[serde(flatten)]
    name: Name,
}

impl Overview {
    pub(super) fn mask(&mut self, audience: &Audience) {
        self.names_mut().for_each(|name| audience.mask(&mut name.key));
        let rules = self.moment.iter_mut().flat_map(|moment| moment.rules.iter_mut().flatten());
        rules.for_each(|rule| audience.mask(&mut rule.key));
    }

    pub(super) fn names_mut(&mut self) -> impl Iterator<Item = &mut Name> {
        self.moment.iter_mut().flat_map(|Moment { keys, hottest, barred, events, .. }| {
            let rows = keys.iter_mut().chain(hottest).chain(barred).map(|row| &mut row.name);
            rows.chain(events.iter_mut().map(|event| &mut event.name))
        })
    }
}

/// The latest moment is shown with the `rules` of now, so that an operator's action shows at once.
pub(super) fn answer(
    history: &History,
    question: &Question,
    rules: &[ActiveRule],
    types: Vec<String>,
) -> Overview {
    let Question { scope, since, at, .. } = *question;
    let new = history.frames.iter().filter(|frame| frame.at > since);
    let past = history.frames.iter().rev().skip_while(|frame| at.is_some_and(|at| frame.at > at));
    let past = past.collect_vec();
    let recorded = past.first().is_some_and(|frame| at.is_none_or(|at| at - frame.at < GAP_MS));
    Overview {
        points: new.map(|frame| point(frame.at, &[frame.of(scope)])).collect(),
        moment: recorded.then(|| moment(&past, question, at.map_or(rules, |_| &past[0].rules))),
        types,
    }
}

/// `past` begins with the moment's frame, and runs back in time.
fn moment(past: &[&Frame], question: &Question, rules: &[ActiveRule]) -> Moment {
    let Question { scope, by, ref type_name, .. } = *question;
    let seconds = past.iter().map(|frame| frame.of(scope)).collect_vec();
    let (at, vitals) = (past[0].at, &seconds[0].vitals);
    let events = past.iter().flat_map(|frame| {
        let changes = frame.changes.iter();
        changes.map(|(change, key)| Event { at: frame.at, change: *change, name: Name::of(key) })
    });
    let turnover = |side: usize| past.iter().take(60).map(|frame| frame.turnover[side]).sum();
    let lately = || seconds.iter().take(REFUSAL_SECONDS).map(|second| &second.vitals);
    let mean = |rate: fn(&Vitals) -> f64| {
        round(lately().map(rate).sum::<f64>() / lately().len() as f64, 10.0)
    };
    let hosts = |frame: &&Frame| frame.of(Scope::Fleet).vitals.hosts;
    let recent = &seconds[..SMOOTHING.min(seconds.len())];
    let user_lookups = recent.iter().map(|second| second.vitals.user_lookups).sum::<f64>();

    let by_key: HashMap<_, _> = rules.iter().map(|it| (it.key.name(), it.rule)).collect();
    let rule = |busy: &BusyKey| by_key.get(&*busy.key).copied();
    let samples = trend_samples(&seconds);
    let first = |by, is_wanted: &dyn Fn(&BusyKey) -> bool| {
        let busy = seconds[0].leaders(by).into_iter().find(|busy| is_wanted(busy))?;
        rows(&[busy], &samples, by, rule).pop()
    };
    let mut leaders = seconds[0].leaders(by);
    leaders.retain(|busy| type_name.as_ref().is_none_or(|name| Key::type_in(&busy.key) == name));
    leaders.truncate(seconds[0].depth);
    let then = |it: &ActiveRule| PastRule {
        key: it.key.name(),
        rule: it.rule.name(),
        until: it.until_unix_ms,
    };
    Moment {
        at,
        traffic: point(at, recent),
        user_lookups: round(user_lookups / recent.len() as f64, 10.0),
        hottest: first(Measure::Accesses, &|busy| Key::user_in(&busy.key).is_none()),
        barred: first(Measure::Reads, &|busy| rule(busy) == Some(Rule::Bar)),
        keys: rows(&leaders, &samples, by, rule),
        depth: seconds[0].depth,
        rules: question.at.map(|_| rules.iter().map(then).collect()),
        safety: Safety {
            hosts: hosts(&past[0]),
            most_hosts: past.iter().map(hosts).max().unwrap_or(1),
            cut_off: past[0].of(Scope::Host).vitals.redis_down > 0,
            redis_down: vitals.redis_down,
            database_down: vitals.database_down,
            backlog: vitals.backlog,
            oldest_seconds: vitals.oldest_seconds,
            sinks: vitals.sinks.clone(),
            dropped_samples: vitals.dropped_samples,
            refused_likes: mean(|vitals| vitals.refused_likes),
            refused_reads: mean(|vitals| vitals.refused_reads),
            limited: mean(|vitals| vitals.limited),
            refusal: lately().find_map(|vitals| vitals.refusal.clone()),
            recovered_at: vitals.recovered_at,
            dead_letter_at: vitals.dead_letter_at,
        },
        events: events.take(EVENTS).collect(),
        entered: turnover(0),
        left: turnover(1),
    }
}

fn point(at: i64, seconds: &[&Second]) -> Point {
    let sum = seconds[1..].iter().fold(seconds[0].vitals.clone(), |sum, s| sum.plus(&s.vitals));
    let mean = |sum: f64| round(sum / seconds.len() as f64, 10.0);
    let [l1, l2, database, stale] = sum.reads.map(mean);
    let p99_ms = sum.p99_seconds().map(|seconds| round(seconds * 1_000.0, 100.0));
    Point(
        at,
        l1,
        l2,
        database,
        stale,
        mean(sum.likes),
        mean(sum.errors),
        p99_ms,
        mean(sum.edge_reads),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use thumbup_core::{Config, TopK};

    use super::*;
    use crate::observe::fleet::Report;

    /// Forty posts and three photos, whose rates go up and down by more than what parts them.
    fn report(rng: &mut fastrand::Rng) -> Report {
        let posts = (1..=40).map(|id| (format!("post:{id}"), 100));
        let keys = posts.chain((1..=3).map(|id| (format!("photo:{id}"), 1))).map(|(key, least)| {
            let rates = [least + rng.u32(..50), rng.u32(..50), 0, 0, 0];
            json!({"key": key, "count": 1, "rates": rates, "cached": true})
        });
        let report = json!({"keys": keys.collect_vec(), "total": [5_000, 1_000, 0, 0, 0]});
        serde_json::from_value(report).unwrap()
    }

    #[test]
    fn a_moment_keeps_its_rates_ranks_and_rules_as_it_ages() {
        let (top, mut history) = (TopK::new(Config::new(1)).unwrap(), History::default());
        let mut rng = fastrand::Rng::with_seed(1);
        let rule = |rule| {
            let keys = (1..=40).map(|id| Key::parse(&format!("post:{id}")).unwrap());
            keys.map(|key| ActiveRule { key, rule, until_unix_ms: None }).collect_vec()
        };
        let mut record = |history: &mut History, seconds: std::ops::Range<i64>, action| {
            seconds.for_each(|at| {
                history.record(1_000 * at, (&report(&mut rng), &[]), &top, rule(action))
            });
        };
        let look = |history: &History, by, type_name: Option<&str>| {
            let type_name = type_name.map(Into::into);
            let question =
                Question { scope: Scope::Fleet, by, type_name, since: 0, at: Some(9_000) };
            let moment = &json!(answer(history, &question, &rule(Rule::Bar), Vec::new()))["moment"];
            assert_eq!(moment["rules"][0]["rule"], "pin");
            let figures = |row: &Value| json!([row["key"], row["rate"], row["share"], row["rule"]]);
            moment["keys"].as_array().unwrap().iter().map(figures).collect_vec()
        };
        let questions =
            [(Measure::Accesses, None), (Measure::Reads, None), (Measure::Accesses, Some("photo"))];

        record(&mut history, 0..10, Rule::Pin);
        let young = questions.map(|(by, type_name)| look(&history, by, type_name));
        record(&mut history, 10..100, Rule::Bar);
        let old = questions.map(|(by, type_name)| look(&history, by, type_name));
        assert_eq!((young[0].len(), &young[0][0][3]), (43, &json!("pin")));
        assert_eq!(old, [&young[0][..15], &young[1][..15], &young[2][..3]]);
    }
}
