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

use super::node::NodeUpdate;
use super::outages::{Outage, Outages, whole_seconds};
use super::refusal::Failure;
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
    /// Since [`History::begin_interval`].
    Interval,
    Whole,
}

pub(crate) struct History {
    pub(crate) plan: Plan,
    primaries: Primaries,
    nodes: BTreeMap<Address, Record>,
    shapes: LruCache<Vec<u8>, Shape>,
    opened: Instant,
    interval_began: Instant,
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
    /// Up to `last_heard`.
    outages: Outages,
    recent: VecDeque<(Instant, Sample)>,
    interval: Sample,
    whole: Sample,
}

impl History {
    pub(super) fn new(plan: Plan) -> Self {
        let (primaries, nodes, began, ended) = Default::default();
        Self {
            plan,
            primaries,
            nodes,
            shapes: LruCache::new(SHAPES),
            opened: Instant::now(),
            interval_began: Instant::now(),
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

    pub(super) fn record(&mut self, address: &Address, update: &NodeUpdate) {
        let (now, by) = (Instant::now(), self.plan.by);
        let Some(node) = self.nodes.get_mut(address) else { return };
        match update {
            NodeUpdate::Started => {
                self.began.get_or_insert(now);
                node.hear(now);
            }
            NodeUpdate::Sampled { sample, shapes, stalled_seconds } => {
                node.hear(now);
                if *stalled_seconds > 0.0 {
                    let length = Duration::from_secs_f64(*stalled_seconds);
                    node.outages.add(Outage { cause: None, length, ended: now });
                }
                node.recent.retain(|(at, _)| now - *at < RECENT);
                node.recent.push_back((now, Sample::clone(sample)));
                for sum in [&mut node.interval, &mut node.whole] {
                    sum.add(sample);
                    if sum.rows.len().max(sum.patterns.len()) > 2 * ROWS {
                        sum.keep(ROWS, by);
                    }
                }
                shapes.iter().cloned().for_each(|(key, shape)| _ = self.shapes.put(key, shape));
            }
            NodeUpdate::Failed(_) if node.joined.is_none() => {}
            NodeUpdate::Failed(failure) => {
                node.failure = Some(failure.error.to_string());
                node.recent.clear();
            }
        }
    }

    pub(super) fn has_only_failed(&self) -> bool {
        self.began.is_none() && self.nodes.values().all(|node| node.failure.is_some())
    }

    pub(crate) fn begin_interval(&mut self) {
        self.interval_began = Instant::now();
        self.nodes.values_mut().for_each(|node| node.interval = Sample::default());
    }

    /// With up to `k` rows.
    pub(crate) fn summary(&self, span: Span, k: usize) -> Summary {
        let (now, mut all) = (self.now(), Sample::default());
        let [mut rows, mut patterns] = <[HashMap<Vec<u8>, Row>; 2]>::default();
        let mut total_rate = Usage::default();
        let (mut nodes, mut longest) = (Vec::new(), 0.0_f64);
        for (address, node) in
            self.nodes.iter().filter(|it| span == Span::Whole || it.1.joined.is_some())
        {
            let mut sum = node.sum(span, now);
            // After a failover, the old primary and the new each stand for their part of the run.
            let tenure = node.tenure + node.joined.map_or(Duration::ZERO, |it| now - it);
            let part =
                if span == Span::Whole { tenure.div_duration_f64(now - self.opened) } else { 1.0 };
            let per_second = if sum.seconds > 0.0 { part.min(1.0) / sum.seconds } else { 0.0 };
            for (rows, own) in [(&mut rows, &mut sum.rows), (&mut patterns, &mut sum.patterns)] {
                for (key, usage) in own.drain() {
                    let row = rows.entry(key).or_default();
                    row.sum.add(usage, 1.0);
                    row.rate.add(usage, per_second);
                    row.is_lower_bound |= usage.cut_samples < sum.total.cut_samples;
                }
            }
            total_rate.add(sum.total, per_second);
            longest = longest.max(sum.seconds);
            let outage = self.outage_in(span, node.outages_until(now));
            nodes.push(NodeSummary { outage, ..node.describe(node_label(address), &sum, now) });
            all.add(&sum);
        }
        nodes.sort_by(|a, b| b.busy.unwrap_or(0.0).total_cmp(&a.busy.unwrap_or(0.0)));
        let gaps = self.nodes.iter().map(|it| (node_label(it.0), it.1.outages_until(now).total));
        let gaps = gaps.filter(|(_, gap)| !gap.is_zero());
        Summary {
            plan: self.plan,
            seconds: if span == Span::Whole {
                (now - self.began.unwrap_or(now)).as_secs_f64()
            } else {
                longest
            },
            rows: self.leaders(rows, k, |_| true),
            patterns: self.leaders(patterns, k, |pattern| !pattern.contains(&b'*')),
            total: all.total,
            total_rate,
            nodes,
            gaps: gaps.map(|(name, gap)| (name, whole_seconds(gap))).collect(),
            skipped: all.skipped,
            is_sampled: all.is_partial,
        }
    }

    fn outage_in(&self, span: Span, outages: Outages) -> Option<Outage> {
        match span {
            Span::Recent => outages.last.filter(|it| self.now() - it.ended < RECENT),
            Span::Interval => outages.last.filter(|it| it.ended > self.interval_began),
            Span::Whole => outages.longest,
        }
    }

    /// `is_key` tells the names that stand for one key, and so have a place and a shape.
    fn leaders(&self, all: HashMap<Vec<u8>, Row>, k: usize, is_key: fn(&[u8]) -> bool) -> Vec<Row> {
        let rank = |row: &Row| Reverse(row.rate.rank(self.plan.by));
        let rows = all.into_iter().map(|(key, row)| Row { key, ..row });
        let rows = rows.k_smallest_by(k, |a, b| (rank(a), &a.key).cmp(&(rank(b), &b.key)));
        rows.map(|row| if is_key(&row.key) { self.locate(row) } else { row }).collect()
    }

    fn locate(&self, row: Row) -> Row {
        let slot = self.plan.lists_keys().then(|| thumbup_redis::slot(&row.key));
        let mut primaries = self.primaries.iter();
        let owner =
            slot.and_then(|slot| primaries.find(|it| it.1.iter().any(|it| it.contains(&slot))));
        let (node, shape) =
            (owner.map(|(address, _)| node_label(address)), self.shapes.peek(&row.key).cloned());
        Row { slot, node, shape, ..row }
    }
}

impl Record {
    fn new(now: Instant) -> Self {
        let (tenure, joined, failure, outages, recent, interval, whole) = Default::default();
        Self { tenure, joined, last_heard: now, failure, outages, recent, interval, whole }
    }

    fn hear(&mut self, now: Instant) {
        (self.outages, self.failure, self.last_heard) = (self.outages_until(now), None, now);
    }

    fn outages_until(&self, now: Instant) -> Outages {
        let mut outages = self.outages.clone();
        if let Some(failure) = &self.failure {
            let length = (now - self.last_heard).max(Duration::from_millis(1));
            outages.add(Outage {
                cause: Failure::cause_unless_blocked(failure),
                length,
                ended: now,
            });
        }
        outages
    }

    fn sum(&self, span: Span, now: Instant) -> Sample {
        match span {
            Span::Whole => self.whole.clone(),
            Span::Interval => self.interval.clone(),
            // A server that has fallen silent has no recent figures, though it has yet to time out.
            Span::Recent if now - self.last_heard > RECENT => Sample::default(),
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
            outage: None,
            was_heard: sum.seconds > 0.0,
            busy: load.map(|load| cores(load.busy)),
            keyed: load.map_or(0.0, |load| cores(load.keyed)),
            keyless: keyless.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect(),
        }
    }
}
