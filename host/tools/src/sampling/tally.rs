//! What a watch has seen of each primary. Rates are for the time in which that primary was heard.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use itertools::Itertools;
use lru::LruCache;
use thumbup_redis::{Address, Primaries};
use thumbup_terminal::node_label;

use super::node::News;
use super::sample::{Plan, Sample, Shape, Usage};
use super::summary::{NodeSummary, Row, Summary};

const RECENT: Duration = Duration::from_millis(4_500);
/// A primary that has been silent for so long is said to be.
const OVERDUE: Duration = Duration::from_millis(2_500);
/// Of each primary's sums. When there are twice as many, the others are dropped.
const ROWS: usize = 2_000;
const SHAPES: NonZeroUsize = NonZeroUsize::new(2_000).expect("not 0");

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Span {
    /// About 5 seconds.
    Recent,
    /// Since [`Tally::begin_interval`].
    Interval,
    Whole,
}

pub(crate) struct Tally {
    pub(crate) plan: Plan,
    primaries: Primaries,
    nodes: BTreeMap<Address, Record>,
    shapes: LruCache<Vec<u8>, Shape>,
    opened: Instant,
    /// When the first primary began to be heard.
    pub(crate) began: Option<Instant>,
    ended: Option<Instant>,
}

struct Record {
    /// For how long it was a primary before `joined`, which is `None` while it is not one.
    tenure: Duration,
    joined: Option<Instant>,
    last_heard: Instant,
    failure: Option<String>,
    /// The time without answers, up to `last_heard`.
    gap: Duration,
    recent: VecDeque<(Instant, Sample)>,
    interval: Sample,
    whole: Sample,
}

impl Tally {
    pub(super) fn new(plan: Plan) -> Self {
        let (primaries, nodes, began, ended) = Default::default();
        Self {
            plan,
            primaries,
            nodes,
            shapes: LruCache::new(SHAPES),
            opened: Instant::now(),
            began,
            ended,
        }
    }

    fn now(&self) -> Instant {
        self.ended.unwrap_or_else(Instant::now)
    }

    pub(super) fn end(&mut self) {
        self.ended = Some(self.now());
    }

    pub(super) fn follow(&mut self, primaries: Primaries) {
        let now = self.now();
        for (_, node) in
            self.nodes.iter_mut().filter(|(address, _)| !primaries.contains_key(address))
        {
            if let Some(joined) = node.joined.take() {
                node.tenure += now - joined;
                node.hear(now);
            }
        }
        for address in primaries.keys() {
            let node = self.nodes.entry(address.clone()).or_insert_with(|| Record::new(now));
            if node.joined.is_none() {
                (node.joined, node.last_heard) = (Some(now), now);
            }
        }
        self.primaries = primaries;
    }

    pub(super) fn record(&mut self, address: &Address, news: &News) {
        let (now, by) = (Instant::now(), self.plan.by);
        let Some(node) = self.nodes.get_mut(address) else { return };
        match news {
            News::Started => {
                self.began.get_or_insert(now);
                node.hear(now);
            }
            News::Sampled { sample, shapes, stalled_seconds } => {
                node.hear(now);
                node.gap += Duration::from_secs_f64(*stalled_seconds);
                node.recent.retain(|(at, _)| now - *at < RECENT);
                node.recent.push_back((now, sample.clone()));
                for sum in [&mut node.interval, &mut node.whole] {
                    sum.add(sample);
                    if sum.rows.len() > 2 * ROWS {
                        sum.keep(ROWS, by);
                    }
                }
                shapes.iter().cloned().for_each(|(key, shape)| _ = self.shapes.put(key, shape));
            }
            News::Failed(_) if node.joined.is_none() => {}
            News::Failed(failure) => {
                node.failure = Some(failure.error.to_string());
                node.recent.clear();
            }
        }
    }

    pub(super) fn has_only_failed(&self) -> bool {
        self.began.is_none() && self.nodes.values().all(|node| node.failure.is_some())
    }

    pub(crate) fn begin_interval(&mut self) {
        self.nodes.values_mut().for_each(|node| node.interval = Sample::default());
    }

    /// With up to `k` rows.
    pub(crate) fn summary(&self, span: Span, k: usize) -> Summary {
        let (now, mut all) = (self.now(), Sample::default());
        let (mut rows, mut total_rate) =
            (HashMap::<Vec<u8>, (Usage, Usage)>::default(), Usage::default());
        let (mut nodes, mut longest) = (Vec::new(), 0.0_f64);
        for (address, node) in
            self.nodes.iter().filter(|it| span == Span::Whole || it.1.joined.is_some())
        {
            let mut sum = node.sum(span);
            // After a failover, the old primary and the new each stand for their part of the run.
            let tenure = node.tenure + node.joined.map_or(Duration::ZERO, |it| now - it);
            let part =
                if span == Span::Whole { tenure.div_duration_f64(now - self.opened) } else { 1.0 };
            let per_second = if sum.seconds > 0.0 { part.min(1.0) / sum.seconds } else { 0.0 };
            for (key, usage) in sum.rows.drain() {
                let (seen, rate) = rows.entry(key).or_default();
                seen.add(usage, 1.0);
                rate.add(usage, per_second);
            }
            total_rate.add(sum.total, per_second);
            longest = longest.max(sum.seconds);
            nodes.push(node.describe(node_label(address), &sum, now));
            all.add(&sum);
        }
        nodes.sort_by(|a, b| b.busy.unwrap_or(0.0).total_cmp(&a.busy.unwrap_or(0.0)));
        let by = self.plan.by;
        let rows = rows.into_iter().k_smallest_by(k, |(a, (_, a_rate)), (b, (_, b_rate))| {
            (Reverse(a_rate.rank(by)), a).cmp(&(Reverse(b_rate.rank(by)), b))
        });
        let gaps =
            self.nodes.iter().map(|(address, node)| (node_label(address), node.gap_until(now)));
        let gaps = gaps.filter(|(_, gap)| !gap.is_zero());
        Summary {
            plan: self.plan,
            seconds: if span == Span::Whole {
                (now - self.began.unwrap_or(now)).as_secs_f64()
            } else {
                longest
            },
            rows: rows.map(|(key, (sum, rate))| self.row(key, sum, rate)).collect(),
            total: all.total,
            total_rate,
            nodes,
            gaps: gaps
                .map(|(name, gap)| (name, gap.as_secs_f64().round().max(1.0) as u64))
                .collect(),
            skipped: all.skipped,
            is_sampled: all.is_partial,
        }
    }

    fn row(&self, key: Vec<u8>, sum: Usage, rate: Usage) -> Row {
        let slot = self.plan.lists_keys().then(|| thumbup_redis::slot(&key));
        let mut primaries = self.primaries.iter();
        let owner =
            slot.and_then(|slot| primaries.find(|it| it.1.iter().any(|it| it.contains(&slot))));
        let (node, shape) =
            (owner.map(|(address, _)| node_label(address)), self.shapes.peek(&key).cloned());
        Row { key, sum, rate, slot, node, shape }
    }
}

impl Record {
    fn new(now: Instant) -> Self {
        let (tenure, joined, failure, gap, recent, interval, whole) = Default::default();
        Self { tenure, joined, last_heard: now, failure, gap, recent, interval, whole }
    }

    fn hear(&mut self, now: Instant) {
        (self.gap, self.failure, self.last_heard) = (self.gap_until(now), None, now);
    }

    fn gap_until(&self, now: Instant) -> Duration {
        let open =
            self.failure.as_ref().map(|_| (now - self.last_heard).max(Duration::from_millis(1)));
        self.gap + open.unwrap_or_default()
    }

    fn sum(&self, span: Span) -> Sample {
        match span {
            Span::Whole => self.whole.clone(),
            Span::Interval => self.interval.clone(),
            Span::Recent => {
                let mut sum = Sample::default();
                self.recent.iter().for_each(|(_, sample)| sum.add(sample));
                sum
            }
        }
    }

    fn describe(&self, name: String, sum: &Sample, now: Instant) -> NodeSummary {
        let silence =
            Some(now - self.last_heard).filter(|it| *it > OVERDUE && self.joined.is_some());
        let silence = silence.map(|it| format!("no answer for {} s", it.as_secs()));
        let load = sum.load.as_ref().filter(|_| sum.seconds > 0.0);
        let cores = |micros: f64| (micros / sum.seconds / 1e6).min(1.0);
        let keyless =
            load.iter().flat_map(|load| &load.keyless).map(|(it, us)| (it.clone(), cores(*us)));
        NodeSummary {
            name,
            trouble: self.failure.clone().or(silence),
            was_heard: sum.seconds > 0.0,
            busy: load.map(|load| cores(load.busy)),
            keyed: load.map_or(0.0, |load| cores(load.keyed)),
            keyless: keyless.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect(),
        }
    }
}
