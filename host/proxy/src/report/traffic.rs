//! The counters that sessions feed.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use prometheus::{Histogram, HistogramOpts};
use thumbup_cache::internal::Sampler;
use tokio::time::Instant;

use super::ledger::{Ledger, Rows, Sample};
use crate::budget::Budget;
use crate::cache::Id;
use crate::reason::Reason;

/// A longer key is listed by its start.
const MAX_KEY_BYTES: usize = 1_024;
/// How many keys of one command are counted.
const MAX_KEYS: usize = 128;
const SECONDS: [f64; 12] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0];

/// What is known of a command until its reply has passed.
pub(crate) struct Usage {
    /// For a read that could be cached.
    pub(crate) id: Option<Id>,
    /// Whether it was answered from memory, or with `--observe` would have been.
    pub(crate) outcome: Result<(), Reason>,
    /// It is of a kind that can be cached.
    pub(crate) is_read: bool,
    /// It is a part of a read, whose commands have been counted.
    pub(crate) is_part: bool,
    /// When it came, if its time is measured.
    pub(crate) since: Option<Instant>,
    pub(crate) is_write: bool,
    pub(crate) keys: Box<[Box<[u8]>]>,
}

impl Default for Usage {
    fn default() -> Self {
        let (id, is_read, is_part, since, is_write, keys) = Default::default();
        Self { id, outcome: Err(Reason::Command), is_read, is_part, since, is_write, keys }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) commands: u64,
    pub(crate) spared_commands: u64,
    /// Those that the proxy has added. A session leaves them to the budget.
    pub(super) own_commands: u64,
    /// Of replies.
    pub(crate) bytes: u64,
    pub(crate) spared_bytes: u64,
}

impl Totals {
    fn fields(&mut self) -> [&mut u64; 5] {
        let Self { commands, spared_commands, own_commands, bytes, spared_bytes } = self;
        [commands, spared_commands, own_commands, bytes, spared_bytes]
    }

    pub(super) fn since(mut self, mut earlier: Self) -> Self {
        self.fields().into_iter().zip(earlier.fields()).for_each(|(now, then)| *now -= *then);
        self
    }

    /// How many fewer commands Redis has run than the clients have sent.
    pub(super) fn net_spared(self) -> f64 {
        self.spared_commands as f64 - self.own_commands as f64
    }

    /// The shares of commands and of bytes. A hit can be counted a moment after its command.
    pub(super) fn spared(self) -> (f64, f64) {
        let share = |part: f64, whole: u64| (part / whole.max(1) as f64).min(1.0);
        (share(self.net_spared(), self.commands), share(self.spared_bytes as f64, self.bytes))
    }
}

pub(crate) struct Traffic {
    totals: [AtomicU64; 5],
    pub(crate) clients: AtomicU64,
    pub(crate) refused_clients: AtomicU64,
    pub(crate) failed_connections: AtomicU64,
    pub(crate) failed_handshakes: AtomicU64,
    pub(crate) error_replies: AtomicU64,
    /// These three are fed only if something shows them.
    pub(super) uncached_reads: [AtomicU64; Reason::LABELS.len()],
    pub(super) latency: Histogram,
    ledger: Option<Sampler<Ledger>>,
    budget: Arc<Budget>,
}

impl Traffic {
    pub(crate) fn new(shows_keys: bool, budget: Arc<Budget>) -> Self {
        let (totals, clients, refused_clients, failed_connections) = Default::default();
        let ledger = shows_keys.then(|| Sampler::new(Ledger::new()));
        let (failed_handshakes, error_replies, uncached_reads) = Default::default();
        let help = "From a command's arrival until its reply is ready, without those that block";
        let options =
            HistogramOpts::new("thumbup_proxy_reply_seconds", help).buckets(SECONDS.into());
        let latency = Histogram::with_opts(options).expect("a valid name");
        Self {
            totals,
            clients,
            refused_clients,
            failed_connections,
            failed_handshakes,
            error_replies,
            uncached_reads,
            latency,
            ledger,
            budget,
        }
    }

    /// The time, if anything shows how long replies take.
    pub(crate) fn now(&self) -> Option<Instant> {
        self.ledger.is_some().then(Instant::now)
    }

    /// A client that retries must not flood the log, so ever fewer are logged.
    pub(crate) fn note_failed_handshake(&self, cause: std::fmt::Arguments<'_>) {
        let count = self.failed_handshakes.fetch_add(1, Relaxed) + 1;
        if count.is_power_of_two() {
            tracing::warn!("closed a client's connection: {cause} ({count} so far)");
        }
    }

    pub(crate) fn usage(&self, keys: &[&[u8]], is_write: bool) -> Usage {
        let listed = keys.iter().take(if self.ledger.is_some() { MAX_KEYS } else { 0 });
        let keys = listed.map(|key| key[..key.len().min(MAX_KEY_BYTES)].into()).collect();
        Usage { is_write, keys, ..Usage::default() }
    }

    /// Counts a reply in a session's own totals.
    pub(crate) fn record(&self, totals: &mut Totals, usage: Usage, bytes: usize, client: IpAddr) {
        let (Usage { outcome, is_read, is_part, since, is_write, keys, .. }, bytes) =
            (usage, bytes as u64);
        totals.bytes += bytes;
        if outcome.is_ok() {
            totals.spared_commands += u64::from(!is_part);
            totals.spared_bytes += bytes;
        }
        if let Some(ledger) = &self.ledger {
            since.into_iter().for_each(|at| self.latency.observe(at.elapsed().as_secs_f64()));
            if let (Err(reason), true) = (outcome, is_read) {
                self.uncached_reads[reason as usize].fetch_add(1, Relaxed);
            }
            let bytes = bytes / keys.len().max(1) as u64;
            keys.into_iter()
                .for_each(|key| ledger.record(Sample { key, bytes, is_write, outcome, client }));
        }
    }

    /// Takes over a session's totals.
    pub(crate) fn add(&self, totals: &mut Totals) {
        for (sum, more) in self.totals.iter().zip(totals.fields()).filter(|it| *it.1 > 0) {
            sum.fetch_add(std::mem::take(more), Relaxed);
        }
    }

    pub(super) fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        totals.fields().into_iter().zip(&self.totals).for_each(|(to, sum)| *to = sum.load(Relaxed));
        Totals { own_commands: self.budget.own_commands(), ..totals }
    }

    /// The keys that were hot since the last call. `None` if keys are not counted.
    pub(super) fn take_rows(&self) -> Option<Rows> {
        Some(self.ledger.as_ref()?.drained().take_rows())
    }
}
