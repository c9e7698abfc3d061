//! The metrics, for Prometheus. Only keys that matter become labels, so that series stay few.

use std::sync::atomic::Ordering::Relaxed;

use prometheus::{GaugeVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder};
use thumbup_terminal::MetricLabels;

use super::view::View;
use crate::reason::Reason;

const MAX_KEYS: usize = 10;
/// A key's weight must be this share of all commands, and so much a second.
const MIN_SHARE: f64 = 0.01;
const MIN_WEIGHT: f64 = 100.0;

pub(super) fn text(view: &View<'_>, labels: &mut MetricLabels) -> String {
    let (registry, totals, traffic) = (Registry::new(), view.traffic.totals(), view.traffic);
    let options = |name: &str, help: &str| Opts::new(name, help).namespace("thumbup_proxy");
    for (name, help, value) in [
        ("commands_total", "Commands from clients", totals.commands),
        (
            "spared_commands_total",
            "Commands answered from memory, or that would be without --observe",
            totals.spared_commands,
        ),
        (
            "own_commands_total",
            "Commands that the proxy added, or would without --observe",
            totals.own_commands,
        ),
        ("reply_bytes_total", "Bytes of replies to clients", totals.bytes),
        (
            "spared_bytes_total",
            "Bytes of replies that came from memory, or would without --observe",
            totals.spared_bytes,
        ),
        (
            "refused_clients_total",
            "Clients past --max-clients",
            traffic.refused_clients.load(Relaxed),
        ),
        (
            "failed_connections_total",
            "Connections to Redis that could not be opened",
            traffic.failed_connections.load(Relaxed),
        ),
        (
            "failed_handshakes_total",
            "Clients that were closed for their TLS",
            traffic.failed_handshakes.load(Relaxed),
        ),
        (
            "error_replies_total",
            "Errors that Redis has given to clients",
            traffic.error_replies.load(Relaxed),
        ),
        (
            "invalidations_total",
            "Changes of tracked keys that Redis has told of",
            view.invalidations,
        ),
    ] {
        let counter = IntCounter::with_opts(options(name, help)).expect("a valid name");
        counter.inc_by(value);
        registry.register(Box::new(counter)).expect("a new name");
    }
    let uncached = options(
        "uncached_reads_total",
        "Reads of a kind that can be cached, by why they went to Redis. \
         changing: it fills the cache, or its key changes about as often as it is read. \
         cold: below --min-rate. \
         command: too long, or with too many keys. \
         connection: it is new, has a transaction, a subscription or tracking, or has sent a command \
         that the proxy cannot follow. \
         cost: caching would take more commands than it has saved. \
         excluded: by --only or --never. \
         field_expiry: Redis has hashes whose fields expire. \
         other_server: the connection leads to another server than the tracked one. \
         pipeline: it also has commands for Redis, or is too large. \
         reply: an error or too large, or the client may not run PTTL. \
         untracked: Redis does not tell the proxy when the key changes",
    );
    let uncached = IntCounterVec::new(uncached, &["reason"]).expect("valid names");
    for (reason, reads) in Reason::LABELS.iter().zip(&traffic.uncached_reads) {
        uncached.with_label_values(&[reason]).inc_by(reads.load(Relaxed));
    }
    registry.register(Box::new(uncached)).expect("a new name");
    registry.register(Box::new(traffic.latency.clone())).expect("a new name");
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauge = GaugeVec::new(options(name, help), labels).expect("valid names");
        registry.register(Box::new(gauge.clone())).expect("a new name");
        gauge
    };
    for (name, help, value) in [
        ("clients", "Connected clients", traffic.clients.load(Relaxed)),
        ("cache_bytes", "Memory in cached replies", view.cache.used_bytes() as u64),
        ("cache_entries", "Commands in the cache, expired ones too", view.cache.entries()),
        ("observing", "1 with --observe", view.settings.observe.into()),
    ] {
        gauge(name, help, &[]).with_label_values::<&str>(&[]).set(value as f64);
    }
    gauge(
        "net_spared_commands",
        "How many fewer commands Redis has run than clients have sent",
        &[],
    )
    .with_label_values::<&str>(&[])
    .set(totals.net_spared());
    let up = gauge("up", "1 while a primary answers", &["node"]);
    let tracking = gauge("tracking", "1 while a primary tells the proxy of changes", &["node"]);
    for node in &view.routes.nodes {
        up.with_label_values(&[node.name()]).set(u8::from(!node.is_down()).into());
        tracking.with_label_values(&[node.name()]).set(u8::from(node.tracker().is_some()).into());
    }
    let uses = gauge(
        "hot_key_uses_per_second",
        "Commands that name a hot key, over 5 s, for up to ten keys with at least 1% of the traffic each",
        &["key"],
    );
    let spared = gauge(
        "hot_key_spared_per_second",
        "Reads of a hot key that are answered from memory",
        &["key"],
    );
    let uncached = gauge(
        "hot_key_uncached_per_second",
        "Reads of a hot key that mostly go to Redis, with the commonest reason of uncached_reads_total",
        &["key", "reason"],
    );
    let hot = view.keys.iter().take(MAX_KEYS).filter(|(_, row)| {
        view.rate(row.weight()) >= MIN_WEIGHT.max(MIN_SHARE * view.rate(view.recent.commands))
    });
    for (key, row) in hot {
        let label = [labels.of(key)];
        uses.with_label_values(&label).add(view.rate(row.uses));
        spared.with_label_values(&label).add(view.rate(row.spared));
        if let Some(reason) = view.reason(key, row) {
            let reads = view.rate(row.uses - row.writes - row.spared);
            uncached
                .with_label_values(&[&label[0][..], Reason::LABELS[reason as usize]])
                .add(reads);
        }
    }
    TextEncoder::new().encode_to_string(&registry.gather()).expect("numbers always encode")
}
