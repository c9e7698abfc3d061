//! The dashboard's data. `web/app/proxy/view.ts` has the same shape.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Value, json};
use thumbup_terminal::label;

use super::ledger::Row;
use super::view::View;

const CLIENTS_SHOWN: usize = 3;

pub(super) fn json(view: &View<'_>) -> Value {
    let (commands, bytes) = view.recent.spared();
    let nodes = view.routes.nodes.iter().map(|node| {
        json!({"name": node.name(), "trouble": node.trouble().map(|it| it.cause), "down": node.is_down()})
    });
    json!({
        "observing": view.settings.observe,
        "maxStaleMs": view.settings.max_stale().map(|it| it.as_millis() as u64),
        "allStaleOk": view.settings.is_all_stale_ok(),
        "seconds": view.seconds.round(),
        "commands": view.rate(view.recent.commands),
        "bytes": view.rate(view.recent.bytes),
        "sparedCommands": commands,
        "sparedBytes": bytes,
        "clients": view.traffic.clients.load(Relaxed),
        "memory": view.cache.used_bytes(),
        "maxMemory": view.settings.memory,
        "nodes": nodes.collect_vec(),
        "keys": view.keys.iter().map(|(key, it)| row(view, key, it)).collect_vec(),
    })
}

fn row(view: &View<'_>, key: &[u8], row: &Row) -> Value {
    json!({
        "label": label(key),
        "rate": view.rate(row.uses),
        "bytes": view.rate(row.bytes),
        "writes": row.writes as f64 / row.uses.max(1) as f64,
        "spared": row.spared as f64 / row.uses.max(1) as f64,
        "reason": view.reason(key, row).map(|it| format!("{it:?}")),
        "readers": clients(&row.readers),
        "writers": clients(&row.writers),
    })
}

fn clients(all: &HashMap<IpAddr, u64>) -> Value {
    let sum = all.values().sum::<u64>() as f64;
    let busiest = all.iter().k_smallest_by_key(CLIENTS_SHOWN, |&(ip, uses)| (Reverse(uses), ip));
    let busiest = busiest.map(|(ip, &uses)| json!({"address": ip, "share": uses as f64 / sum}));
    json!({"busiest": busiest.collect_vec(), "count": all.len()})
}
