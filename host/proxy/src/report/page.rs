//! The dashboard's data. `web/app/proxy/view.ts` has the same shape.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use serde_json::{Value, json};
use thumbup_terminal::label;

use super::ledger::Row;
use super::view::View;

const CLIENTS_SHOWN: usize = 3;

pub(super) fn json(view: &View<'_>) -> Value {
    let (commands, bytes) = view.recent.spared();
    let nodes =
        view.routes.nodes.iter().map(|it| json!({"name": it.name(), "trouble": it.trouble()}));
    json!({
        "observing": view.settings.observe,
        "maxStaleMs": view.settings.max_stale.as_millis() as u64,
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
    let share = |count: u64| count as f64 / row.uses.max(1) as f64;
    let clients =
        row.clients.iter().k_smallest_by_key(CLIENTS_SHOWN, |&(ip, uses)| (Reverse(uses), ip));
    let clients =
        clients.map(|(ip, &uses)| json!({"address": ip.to_string(), "share": share(uses)}));
    json!({
        "label": label(key),
        "rate": view.rate(row.uses),
        "bytes": view.rate(row.bytes),
        "writes": share(row.writes),
        "spared": share(row.spared),
        "excluded": !view.settings.may_cache(key),
        "clients": clients.collect_vec(),
        "clientCount": row.clients.len(),
    })
}
