//! What one primary did in some time, and what is asked of it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use foldhash::HashMap;
use thumbup_terminal::grouped;

use crate::ranking::{Grouping, pattern};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum By {
    /// Keys, by the server's processor time
    Time,
    /// Keys, by bytes in and out; needs HOTKEYS
    Bytes,
    /// Keys, by how often they are used; needs --monitor
    Count,
    /// Clients' addresses, by processor time; needs --monitor
    Client,
    /// Commands, by processor time; needs only INFO
    Command,
}

impl By {
    /// Whether the rows are keys, or groups of them.
    pub(crate) fn has_keys(self) -> bool {
        !matches!(self, Self::Client | Self::Command)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    Hotkeys,
    Monitor,
    Info,
}

#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub(crate) by: By,
    pub(crate) method: Method,
    pub(crate) grouping: Grouping,
    pub(crate) timeout: Duration,
}

impl Plan {
    /// Whether each row is one key.
    pub(crate) fn lists_keys(&self) -> bool {
        self.by.has_keys() && !self.grouping.is_on()
    }
}

/// A method leaves at 0 what it cannot measure.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) uses: f64,
    pub(crate) writes: f64,
    pub(crate) micros: f64,
    pub(crate) bytes: f64,
    /// Of a total, the samples that listed only their leaders. Of a row, those of them that had all of it.
    pub(super) cut_samples: f64,
}

impl Usage {
    pub(super) fn add(&mut self, other: Self, times: f64) {
        self.uses += other.uses * times;
        self.writes += other.writes * times;
        self.micros += other.micros * times;
        self.bytes += other.bytes * times;
        self.cut_samples += other.cut_samples * times;
    }

    /// What it is ranked by. Uses decide where times are equal, or not known.
    pub(super) fn rank(&self, by: By) -> (u64, u64) {
        let measure = match by {
            By::Bytes => self.bytes,
            By::Count => self.uses,
            By::Time | By::Client | By::Command => self.micros,
        };
        // The bits of numbers that are not negative have their order.
        (measure.to_bits(), self.uses.to_bits())
    }
}

/// Where a server's time went, in microseconds.
#[derive(Clone, Default)]
pub(super) struct Load {
    /// Of its main thread.
    pub(super) busy: f64,
    /// In commands, for their keys.
    pub(super) keyed: f64,
    pub(super) keyless: BTreeMap<String, f64>,
}

#[derive(Clone)]
pub(crate) struct Shape {
    pub(crate) r#type: String,
    /// A string's bytes, or a collection's elements.
    pub(crate) size: Option<u64>,
}

/// Such as `hash, 20,000 fields`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match &*self.r#type {
            "string" => "byte",
            "hash" => "field",
            "set" | "zset" => "member",
            _ => "element",
        };
        f.write_str(&self.r#type)?;
        let plural = |size| if size == 1 { "" } else { "s" };
        self.size.map_or(Ok(()), |size| write!(f, ", {} {noun}{}", grouped(size), plural(size)))
    }
}

pub(super) type Rows = HashMap<Vec<u8>, Usage>;

/// Several add up to one.
#[derive(Clone, Default)]
pub(super) struct Sample {
    pub(super) seconds: f64,
    pub(super) rows: Rows,
    /// The sums by pattern, which include the keys that were dropped from `rows`.
    pub(super) patterns: Rows,
    /// Of all commands, listed or not.
    pub(super) total: Usage,
    /// `None` without the right to INFO.
    pub(super) load: Option<Load>,
    /// Commands whose keys are not known.
    pub(super) skipped: u64,
    /// MONITOR was on for only part of the time.
    pub(super) is_partial: bool,
}

impl Sample {
    pub(super) fn add(&mut self, other: &Self) {
        self.seconds += other.seconds;
        for (sums, rows) in [(&mut self.rows, &other.rows), (&mut self.patterns, &other.patterns)] {
            rows.iter().for_each(|(key, it)| sums.entry(key.clone()).or_default().add(*it, 1.0));
        }
        self.total.add(other.total, 1.0);
        if let Some(Load { busy, keyed, keyless }) = &other.load {
            let load = self.load.get_or_insert_default();
            (load.busy, load.keyed) = (load.busy + busy, load.keyed + keyed);
            keyless
                .iter()
                .for_each(|(name, it)| *load.keyless.entry(name.clone()).or_default() += it);
        }
        self.skipped += other.skipped;
        self.is_partial |= other.is_partial;
    }

    /// Makes a new sample ready for the history: sums its keys by pattern, and keeps the leaders.
    pub(super) fn condense(&mut self, most: usize, plan: &Plan) {
        for (key, usage) in self.rows.iter().filter(|_| plan.by.has_keys()) {
            self.patterns.entry(pattern(key)).or_default().add(*usage, 1.0);
        }
        if self.rows.len() > most {
            self.total.cut_samples = 1.0;
        }
        self.keep(most, plan.by);
        // HOTKEYS has cut its list before the keys could be grouped.
        let is_whole = |name: &[u8]| plan.method != Method::Hotkeys || !name.contains(&b'*');
        let all = self.rows.iter_mut().chain(&mut self.patterns);
        all.filter(|it| is_whole(it.0)).for_each(|it| it.1.cut_samples = self.total.cut_samples);
    }

    /// Drops all but the leaders.
    pub(super) fn keep(&mut self, most: usize, by: By) {
        for rows in [&mut self.rows, &mut self.patterns].into_iter().filter(|it| it.len() > most) {
            let mut all = Vec::from_iter(rows.drain());
            all.select_nth_unstable_by_key(most, |(_, usage)| std::cmp::Reverse(usage.rank(by)));
            rows.extend(all.into_iter().take(most));
        }
    }
}
