//! A ranking as a table, or as JSON.

use serde::Serialize;
use thumbup_terminal::{Align, Table, escape, label, percent};

use super::Ranked;
use crate::amount::Amount;

const BAR_CELLS: f64 = 20.0;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Count,
    Weight,
    Bytes,
    Microseconds,
}

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) keys: Vec<Row>,
    /// What the counts are shares of.
    pub(crate) total: Amount,
    pub(crate) unit: Unit,
}

/// A key as text.
#[derive(Serialize)]
pub(crate) struct Name {
    /// The key itself, or its label where `hex` is given.
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
    /// For people. No two keys look the same.
    #[serde(skip)]
    pub(crate) label: String,
}

impl Name {
    pub(crate) fn new(key: &[u8]) -> Self {
        // Text that looks like an escaped byte is escaped too.
        let is_escape =
            |it: &[u8]| it.starts_with(b"\\x") && it[2..].iter().all(u8::is_ascii_hexdigit);
        let text = str::from_utf8(key).ok().filter(|_| !key.windows(4).any(is_escape));
        Self {
            key: text.map_or_else(|| escape(key), Into::into),
            hex: text.is_none().then(|| hex::encode(key)),
            label: label(key),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    name: Name,
    count: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    reads: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writes: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<u16>,
}

impl Row {
    pub(crate) fn new(
        Ranked { key, count, writes }: &Ranked,
        splits_writes: bool,
        has_slot: bool,
    ) -> Self {
        Self {
            name: Name::new(key),
            count: *count,
            reads: splits_writes.then(|| *count - *writes),
            writes: splits_writes.then_some(*writes),
            slot: has_slot.then(|| thumbup_redis::slot(key)),
        }
    }
}

impl Report {
    /// `label` may shorten a key.
    pub(crate) fn table(&self, label: fn(&str) -> String) -> String {
        let Some(highest) = self.keys.first().map(|row| row.count.to_f64()) else {
            return "No keys.\n".into();
        };
        let heading = match self.unit {
            Unit::Count => "COUNT",
            Unit::Bytes => "BYTES",
            Unit::Weight | Unit::Microseconds => "WEIGHT",
        };
        let places = self.keys.iter().map(|row| row.count.places()).max().unwrap_or(0);
        let share = |row: &Row| row.count.to_f64() / self.total.max(row.count).to_f64();
        Table::of(&self.keys)
            .column("KEY", Align::Left, |row| Some(label(&row.name.label)))
            .column(heading, Align::Right, |row| Some(row.count.text(places)))
            .column("READS", Align::Right, |row| Some(row.reads?.text(0)))
            .column("WRITES", Align::Right, |row| Some(row.writes?.text(0)))
            .column("SLOT", Align::Right, |row| Some(row.slot?.to_string()))
            .column("SHARE", Align::Right, |row| Some(percent(share(row))))
            .column("", Align::Left, |row| Some(bar(row.count.to_f64() / highest)))
            .text()
    }
}

pub(crate) fn bar(share: f64) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (8.0 * BAR_CELLS * share.min(1.0)).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
