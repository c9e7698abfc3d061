//! The calls that MONITOR has shown, and what each has cost.
//!
//! MONITOR tells who ran what, and INFO how long each command took in all. So a command's time is
//! shared among its calls: by how much of its key a call reads, by the time between its lines for a
//! script, and else equally.

use foldhash::HashMap;
use itertools::Itertools;
use thumbup_redis::Use;

use super::info::{Work, is_script};
use super::sample::{By, Plan, Sample, Usage};
use super::shapes::Shapes;
use crate::formats::{Call, Scripts, machine};

/// Reading a collection costs as much as so many of its elements, even if it is empty.
const BASE_ELEMENTS: f64 = 10.0;
/// So many bytes of a string cost as much as one element.
const BYTES_PER_ELEMENT: u64 = 500;
/// How many strings and collections are measured for being read most often, and how many for being slowest.
const SUSPECTS: usize = 20;

#[derive(Default)]
pub(super) struct Calls {
    scripts: Scripts,
    parts: Vec<Part>,
    last_us: Option<i64>,
    skipped: u64,
}

/// A call's use of one key, or a call that has none.
struct Part {
    command: String,
    client: Vec<u8>,
    key: Option<Vec<u8>>,
    is_write: bool,
    /// 1 over the number of the call's keys.
    fraction: f64,
    took_us: Option<i64>,
    /// It has a cost of its own, but its script is what counts as the use.
    is_in_script: bool,
    /// If its cost depends on the key's size.
    extent: Option<Extent>,
    /// The time since the line before, which its own cannot exceed.
    gap_us: i64,
}

/// How much of a key a call reads.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    String,
    /// At most so many.
    Elements(u64),
}

impl Calls {
    pub(super) fn add(&mut self, call: &Call) {
        let gap_us = call.unix_us - self.last_us.replace(call.unix_us).unwrap_or(call.unix_us);
        self.skipped += u64::from(call.command.is_none());
        let parts = &mut self.parts;
        if call.is_from_script() {
            push(parts, call, self.scripts.client().unwrap_or(call.client), gap_us);
        }
        self.scripts.add(call, &mut |call| push(parts, call, call.client, gap_us));
    }

    pub(super) fn skip(&mut self) {
        self.skipped += 1;
    }

    /// Also ends the script that is running.
    pub(super) fn take(&mut self) -> Self {
        self.scripts.end(&mut |call| push(&mut self.parts, call, call.client, 0));
        std::mem::take(self)
    }

    /// The keys whose size matters most to the costs.
    pub(super) fn suspects(&self) -> Vec<&[u8]> {
        [true, false].into_iter().flat_map(|are_strings| self.suspects_among(are_strings)).collect()
    }

    fn suspects_among(&self, are_strings: bool) -> Vec<&[u8]> {
        let mut all = HashMap::<&[u8], (u64, i64)>::default();
        for part in &self.parts {
            if let (Some(key), Some(extent)) = (&part.key, part.extent)
                && (extent == Extent::String) == are_strings
            {
                let (calls, time) = all.entry(key).or_default();
                (*calls, *time) = (*calls + 1, time.saturating_add(part.gap_us));
            }
        }
        let often = all.iter().k_largest_by_key(SUSPECTS, |(_, it)| it.0);
        often
            .chain(all.iter().k_largest_by_key(SUSPECTS, |(_, it)| it.1))
            .map(|(key, _)| *key)
            .unique()
            .collect()
    }

    /// Shares each command's time among its calls. The total time has only the calls with keys.
    ///
    /// `unheard` is `None` if MONITOR was on throughout. Otherwise it is the interval's length over the
    /// time that was heard, which scales the counts of the commands that INFO has not counted.
    pub(super) fn sample(
        &self,
        plan: &Plan,
        work: Option<&Work>,
        shapes: &Shapes,
        unheard: Option<f64>,
    ) -> Sample {
        let size = |key: &[u8]| shapes.get(key)?.size;
        // For the keys that were not measured.
        let [usual_bytes, usual_elements] = [true, false].map(|are_strings| {
            let sizes = self
                .suspects_among(are_strings)
                .into_iter()
                .filter_map(size)
                .sorted()
                .collect_vec();
            sizes.get(sizes.len().saturating_sub(1) / 2).copied().unwrap_or(0)
        });
        let elements = |part: &Part| {
            let size = size(part.key.as_ref()?);
            Some(match part.extent? {
                Extent::String => size.unwrap_or(usual_bytes) / BYTES_PER_ELEMENT,
                Extent::Elements(most) => size.unwrap_or(usual_elements).min(most),
            })
        };
        let effort = |part: &Part| match part.took_us {
            Some(took_us) => part.fraction * (took_us.max(0) + 1) as f64,
            None => part.fraction + elements(part).unwrap_or(0) as f64 / BASE_ELEMENTS,
        };
        // For each command: its calls, and their effort.
        let mut seen = HashMap::<&str, (f64, f64)>::default();
        for part in &self.parts {
            let sums = seen.entry(&part.command).or_default();
            *sums = (sums.0 + part.fraction, sums.1 + effort(part));
        }
        let stats = |name: &str| work?.commands.get(name);
        let cost = |part: &Part| {
            stats(&part.command).map_or(0.0, |it| it.micros * effort(part) / seen[&*part.command].1)
        };
        // A script's time includes that of its calls.
        let inner_us: f64 = self.parts.iter().filter(|it| it.is_in_script).map(cost).sum();
        let scripts_us: f64 =
            seen.keys().filter(|it| is_script(it)).filter_map(|it| Some(stats(it)?.micros)).sum();
        let own_share = (1.0 - inner_us / scripts_us.max(1.0)).max(0.0);

        let mut sample =
            Sample { skipped: self.skipped, is_partial: unheard.is_some(), ..Sample::default() };
        for part in &self.parts {
            let counted = |it: &Usage| (it.uses / seen[&*part.command].0).max(1.0);
            let times =
                unheard.map_or(1.0, |unheard| stats(&part.command).map_or(unheard, counted));
            let micros = cost(part) * if part.took_us.is_some() { own_share } else { 1.0 };
            sample.total.micros += if part.key.is_some() { micros } else { 0.0 };
            let (row, uses) = match (plan.by, &part.key) {
                (By::Client, _) => (part.client.clone(), part.fraction),
                (_, Some(key)) => (plan.grouping.group_of(key).into(), 1.0),
                (_, None) => continue,
            };
            let uses = if part.is_in_script { 0.0 } else { uses * times };
            let writes = if part.is_write { uses } else { 0.0 };
            let usage = Usage { uses, writes, micros, ..Usage::default() };
            sample.rows.entry(row).or_default().add(usage, 1.0);
            sample.total.uses += uses;
        }
        sample
    }
}

fn push(parts: &mut Vec<Part>, call: &Call, client: &[u8], gap_us: i64) {
    let command = String::from_utf8_lossy(&call.name()).into_owned();
    let extent = extent(&command, &call.arguments);
    let keys = call.keys.iter().map(|(key, kind)| (Some(key.to_vec()), *kind));
    parts.extend(keys.pad_using(1, |_| (None, Use::Read)).map(|(key, kind)| Part {
        command: command.clone(),
        client: machine(client).into(),
        key,
        is_write: kind != Use::Read,
        fraction: 1.0 / call.keys.len().max(1) as f64,
        took_us: call.took_us,
        is_in_script: call.is_from_script() && call.took_us.is_none(),
        extent,
        gap_us,
    }));
}

/// `None` also where the arguments do not tell, as for a range of scores without a limit.
fn extent(command: &str, arguments: &[&[u8]]) -> Option<Extent> {
    const ALL: u64 = u64::MAX;
    let number = |at: usize| str::from_utf8(arguments.get(at)?).ok()?.parse::<i64>().ok();
    let find = |word: &str| {
        (4..arguments.len()).find(|&at| arguments[at].eq_ignore_ascii_case(word.as_bytes()))
    };
    let is_by_rank = find("BYSCORE").or(find("BYLEX")).is_none();
    Some(Extent::Elements(match command {
        "GET" | "MGET" | "GETEX" => return Some(Extent::String),
        "HGETALL" | "HKEYS" | "HVALS" | "SMEMBERS" | "SORT" | "SORT_RO" => ALL,
        "LRANGE" | "ZRANGE" | "ZREVRANGE" if is_by_rank => match (number(2)?, number(3)?) {
            (start, stop) if (start < 0) == (stop < 0) => stop.abs_diff(start).saturating_add(1),
            _ => ALL,
        },
        _ if !["ZRANGE", "ZREVRANGE", "XRANGE", "XREVRANGE"]
            .iter()
            .any(|it| command.starts_with(it)) =>
        {
            return None;
        }
        _ => match (
            find("LIMIT").map(|at| at + 2).or(find("COUNT").map(|at| at + 1)),
            arguments.get(2..4)?,
        ) {
            (Some(at), _) => number(at)?.try_into().unwrap_or(ALL),
            (None, [b"-inf" | b"-", b"+inf" | b"+"] | [b"+inf" | b"+", b"-inf" | b"-"]) => ALL,
            (None, _) => return None,
        },
    }))
}
