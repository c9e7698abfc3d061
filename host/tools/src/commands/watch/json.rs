//! A summary for programs, and for the dashboard.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{advice, text};
use crate::ranking::{Name, Unit};
use crate::sampling::{Method, NodeSummary, Row, Summary};

const MAX_KEYLESS: usize = 5;

fn whole(number: f64) -> u64 {
    number.round() as u64
}

fn rounded(number: f64, places: i32) -> f64 {
    (number * 10_f64.powi(places)).round() / 10_f64.powi(places)
}

pub(super) fn result(summary: &Summary) -> Value {
    json!({
        "keys": summary.rows.iter().map(|it| row(summary, it)).collect_vec(),
        "total": whole(summary.amount(summary.total)),
        "unit": summary.unit(),
        "seconds": rounded(summary.seconds, 1),
        "skipped": summary.skipped,
        "gaps": summary.gaps,
        "sampled": summary.is_sampled,
        "nodes": summary.nodes.iter().map(node).collect_vec(),
        "advice": advice::next_step(summary),
    })
}

/// What is not known is left out.
fn row(summary: &Summary, row: &Row) -> Value {
    let (count, writes) = (whole(summary.amount(row.sum)), summary.writes(row).map(whole));
    let mut json = json!(Name::new(&row.key));
    for (name, value) in [
        ("count", json!(count)),
        ("reads", json!(writes.map(|writes| count.saturating_sub(writes)))),
        ("writes", json!(writes)),
        ("slot", json!(row.slot)),
        ("node", json!(row.node)),
        ("per_second", json!(rounded(summary.amount(row.rate), 1))),
        ("share", json!(rounded(summary.share(row), 5))),
        ("cores", json!(summary.cores(row).map(|it| rounded(it, 6)))),
        ("type", json!(row.shape.as_ref().map(|it| &it.r#type))),
        ("size", json!(row.shape.as_ref().and_then(|it| it.size))),
    ] {
        if !value.is_null() {
            json[name] = value;
        }
    }
    json
}

fn node(node: &NodeSummary) -> Value {
    let keyless = node.keyless.iter().take(MAX_KEYLESS);
    let keyless =
        keyless.map(|(name, cores)| json!({"command": name, "cores": rounded(*cores, 6)}));
    json!({
        "node": node.name,
        "trouble": node.trouble,
        "busy": node.busy.map(|it| rounded(it, 6)),
        "keyed": node.busy.map(|_| rounded(node.keyed, 6)),
        "keyless": keyless.collect_vec(),
    })
}

/// `web/app/watch/view.ts` has the same shape.
pub(super) fn page(summary: &Summary, seconds_left: Option<u64>, is_over: bool) -> Value {
    let row = |row: &Row| {
        json!({
            "label": Name::new(&row.key).label,
            "isLowerBound": row.is_lower_bound,
            "rate": summary.amount(row.rate),
            "writes": summary.writes(row).map(|_| row.rate.writes),
            "cores": summary.cores(row).filter(|_| summary.unit() == Unit::Count),
            "share": summary.share(row),
            "shape": row.shape.as_ref().map(ToString::to_string),
            "slot": row.slot,
            "node": row.node,
        })
    };
    json!({
        "subject": summary.subject(),
        "heading": text::heading(summary),
        "unit": summary.unit(),
        "rankedBy": summary.ranked_by(),
        "seconds": whole(summary.seconds),
        "secondsLeft": seconds_left,
        "rate": summary.was_heard().then(|| summary.amount(summary.total_rate)),
        "busy": summary.nodes.first().and_then(|node| node.busy),
        "loads": summary.nodes.iter().filter(|node| node.was_heard).map(text::load).collect_vec(),
        "over": is_over,
        "gaps": text::gaps(summary),
        "byHotkeys": summary.plan.method == Method::Hotkeys,
        "troubles": text::troubles(summary),
        "warnings": text::warnings(summary),
        "advice": advice::next_step(summary),
        "keys": summary.rows.iter().map(row).collect_vec(),
        "patterns": summary.patterns.iter().map(row).collect_vec(),
    })
}
