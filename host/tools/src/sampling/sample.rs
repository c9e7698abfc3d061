//! What one primary did in some time, and what is asked of it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use foldhash::HashMap;
use thumbup_terminal::grouped;

use crate::ranking::Grouping;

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
}

impl Usage {
    pub(super) fn add(&mut self, other: Self, times: f64) {
        self.uses += other.uses * times;
        self.writes += other.writes * times;
        self.micros += other.micros * times;
        self.bytes += other.bytes * times;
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

/// Several add up to one.
#[derive(Clone, Default)]
pub(super) struct Sample {
    pub(super) seconds: f64,
    pub(super) rows: HashMap<Vec<u8>, Usage>,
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
        other
            .rows
            .iter()
            .for_each(|(key, it)| self.rows.entry(key.clone()).or_default().add(*it, 1.0));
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

    /// Drops all but the leaders.
    pub(super) fn keep(&mut self, most: usize, by: By) {
        if self.rows.len() > most {
            let mut rows = Vec::from_iter(self.rows.drain());
            rows.select_nth_unstable_by_key(most, |(_, usage)| std::cmp::Reverse(usage.rank(by)));
            self.rows.extend(rows.into_iter().take(most));
        }
    }
}
