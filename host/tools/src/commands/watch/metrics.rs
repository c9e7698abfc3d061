//! The last seconds, for Prometheus. Only rows that matter become labels, so that series stay few.

use prometheus::{GaugeVec, Opts, Registry, TextEncoder};
use thumbup_terminal::MetricLabels;

use super::text;
use crate::sampling::Summary;

/// A row needs this share, and to take so much of a core or so many bytes a second.
const MIN_SHARE: f64 = 0.05;
const MIN_CORES: f64 = 0.01;
const MIN_BYTES: f64 = 1e6;
/// Where times are not known.
const MIN_USES: f64 = 1_000.0;
const MAX_ROWS: usize = 10;
const SHARE_HELP: &str = "A hot key's, client's or command's share of all commands in the last 5 s. Up to 10 \
    are listed, from a share of 5% and 1% of a core; where times are not known, from 1 MB or 1,000 uses a \
    second. A label has at most 120 characters. After 1,000 different labels, new ones are all (other)";

#[derive(Default)]
pub(super) struct Metrics {
    labels: MetricLabels,
}

impl Metrics {
    pub(super) fn text(&mut self, summary: &Summary) -> String {
        let (registry, what) = (Registry::new(), text::heading(summary).to_lowercase());
        let gauge = |name: &str, help: &str, labels: &[&str]| {
            let gauge = GaugeVec::new(Opts::new(name, help).namespace("thumbup_watch"), labels);
            let gauge = gauge.expect("valid names");
            registry.register(Box::new(gauge.clone())).expect("a new name");
            gauge
        };
        let up = gauge("up", "1 while a primary answers", &["node"]);
        let busy = gauge("busy_ratio", "The share of one core that a primary uses", &["node"]);
        let keyed =
            gauge("keyed_ratio", "The share of one core that commands with keys take", &["node"]);
        let keyless = gauge(
            "keyless_ratio",
            "The share of one core that a command without keys takes, from 1%",
            &["node", "command"],
        );
        for node in &summary.nodes {
            let name = [&*node.name];
            up.with_label_values(&name).set(u8::from(node.trouble.is_none()).into());
            if let Some(cores) = node.busy {
                busy.with_label_values(&name).set(cores);
                keyed.with_label_values(&name).set(node.keyed);
            }
            for (command, cores) in
                node.keyless.iter().take(MAX_ROWS).filter(|it| it.1 >= MIN_CORES)
            {
                keyless.with_label_values(&[&node.name, command]).set(*cores);
            }
        }
        let share = gauge("hot_share_ratio", SHARE_HELP, &[&what]);
        let cost = gauge(
            "hot_busy_ratio",
            "The share of one core that each of hot_share_ratio takes",
            &[&what],
        );
        for row in summary.rows.iter().take(MAX_ROWS).filter(|it| summary.share(it) >= MIN_SHARE) {
            let cores = summary.cores(row);
            if cores.map_or(row.rate.bytes >= MIN_BYTES || row.rate.uses >= MIN_USES, |it| {
                it >= MIN_CORES
            }) {
                let label = [self.labels.of(&row.key)];
                share.with_label_values(&label).add(summary.share(row));
                cores.into_iter().for_each(|cores| cost.with_label_values(&label).add(cores));
            }
        }
        TextEncoder::new().encode_to_string(&registry.gather()).expect("gauges always encode")
    }
}
