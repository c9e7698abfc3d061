//! MONITOR on one server, within a budget.
//!
//! The server formats every command for a monitor, at a cost that grows with its bytes. Once a second's
//! lines have cost the budget, the connection is closed until the next second.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use parking_lot::Mutex;
use thumbup_redis::{Address, Endpoint};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::calls::Calls;
use super::refusal::{Failure, NO_ANSWER, explain};
use crate::formats::Call;

/// What a server may spend on us for each sample, and about what it spends for a line and a byte.
const BUDGET_NS: usize = 40_000_000;
const LINE_NS: usize = 1_500;
const BYTE_NS: usize = 20;
/// From the reply to a PING until the monitor must have shown it.
const ECHO_TIMEOUT: Duration = Duration::from_secs(3);
/// If connecting takes longer, too many commands have been missed to call the counts exact.
const QUICK_START: Duration = Duration::from_millis(250);
const LINES_AT_ONCE: usize = 256;

pub(super) struct Monitored {
    shared: Arc<Shared>,
    reading: Option<JoinHandle<()>>,
    may_monitor: bool,
    /// When the interval began.
    since: Instant,
}

struct Shared {
    /// A PING of this text ends an interval, and shows that the connection is alive.
    marker: String,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    calls: Calls,
    spent_ns: usize,
    /// What came before the marker.
    ended: Option<Calls>,
    /// The watch's own connection, which sends the marker.
    own: Vec<u8>,
    /// When MONITOR began, if it missed the start of the interval.
    heard_from: Option<Instant>,
    /// When it stopped, if the budget ran out.
    heard_until: Option<Instant>,
    is_closed: bool,
}

/// The calls of an interval, and how many times longer it was than what was heard of it.
type Heard = (Calls, Option<f64>);

impl Monitored {
    pub(super) fn new() -> Self {
        let marker = format!("thumbup-watch-{}", fastrand::u64(..));
        let shared = Shared { marker, state: Mutex::default(), changed: Notify::new() }.into();
        Self { shared, reading: None, may_monitor: false, since: Instant::now() }
    }

    /// What to PING, to end the interval.
    pub(super) fn marker(&self) -> &str {
        &self.shared.marker
    }

    /// After a failure: what was heard before it.
    pub(super) fn salvage(&self) -> Calls {
        let mut state = self.shared.state.lock();
        state.ended.take().unwrap_or_else(|| state.calls.take())
    }

    /// Ends the interval, at the marker if one was sent.
    pub(super) async fn take(&mut self, is_marked: bool) -> Result<Heard, Failure> {
        let (Shared { state, changed, .. }, now) = (&*self.shared, Instant::now());
        let is_ready = || {
            let state = state.lock();
            state.ended.is_some() || state.heard_until.is_some() || state.is_closed
        };
        while is_marked && self.reading.is_some() && !is_ready() {
            let silent = |_| Failure::transient("the MONITOR connection has fallen silent");
            timeout(ECHO_TIMEOUT, changed.notified()).await.map_err(silent)?;
        }
        let mut state = state.lock();
        if state.is_closed {
            return Err(Failure::transient("Redis closed the connection"));
        }
        let since = std::mem::replace(&mut self.since, now);
        // Nothing else would show that a silent connection is dead.
        let is_in_doubt = !is_marked && state.spent_ns == 0;
        if let Some(calls) = state.ended.take().filter(|_| state.heard_from.is_none()) {
            return Ok((calls, None));
        }
        let (from, until) = (state.heard_from.take(), state.heard_until.take());
        if until.is_some() || is_in_doubt {
            self.reading.take().inspect(|task| task.abort());
        }
        let heard = until.unwrap_or(now).saturating_duration_since(from.unwrap_or(since));
        let unheard = (now - since).div_duration_f64(heard.max(Duration::from_millis(1))).max(1.0);
        state.spent_ns = 0;
        Ok((state.calls.take(), from.or(until).map(|_| unheard)))
    }

    /// Connects, unless it is listening.
    pub(super) async fn listen(
        &mut self,
        endpoint: &Endpoint,
        node: &Address,
        time_limit: Duration,
    ) -> Result<(), Failure> {
        let failed = |error| explain(endpoint, "monitor", error);
        if !self.may_monitor {
            endpoint.may_monitor(node).await.map_err(failed)?;
            self.may_monitor = true;
        }
        if self.reading.is_none() {
            let monitor = timeout(2 * time_limit, endpoint.monitor(node)).await;
            let monitor = monitor.map_err(|_| Failure::transient(NO_ANSWER))?.map_err(failed)?;
            self.shared.state.lock().heard_from =
                (self.since.elapsed() > QUICK_START).then(Instant::now);
            self.reading = Some(tokio::spawn(read(monitor, self.shared.clone())));
        }
        Ok(())
    }
}

impl Drop for Monitored {
    fn drop(&mut self) {
        self.reading.iter().for_each(JoinHandle::abort);
    }
}

/// Reads without a pause, since the server would have to hold whatever is not read.
async fn read(monitor: redis::aio::Monitor, shared: Arc<Shared>) {
    let mut stream = monitor.into_on_message::<String>().ready_chunks(LINES_AT_ONCE);
    while let Some(lines) = stream.next().await {
        let mut state = shared.state.lock();
        lines.iter().for_each(|line| state.add(line, &shared.marker));
        shared.changed.notify_one();
        if state.spent_ns > BUDGET_NS {
            state.heard_until = Some(Instant::now());
            return;
        }
    }
    shared.state.lock().is_closed = true;
    shared.changed.notify_one();
}

impl State {
    fn add(&mut self, line: &str, marker: &str) {
        self.spent_ns += LINE_NS + BYTE_NS * line.len();
        match Call::parse(line.as_bytes()) {
            Ok(Some(call)) if call.arguments.get(1) == Some(&marker.as_bytes()) => {
                self.own = call.client.into();
                // A partial interval is taken as a whole, a moment from now.
                self.ended = Some(if self.heard_from.is_some() {
                    Calls::default()
                } else {
                    self.calls.take()
                });
                self.spent_ns = 0;
            }
            Ok(Some(call)) if call.client != self.own => self.calls.add(&call),
            Ok(_) => {}
            Err(_) => self.calls.skip(),
        }
    }
}
