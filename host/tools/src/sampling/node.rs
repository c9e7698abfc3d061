//! Watches one primary, at its own pace, so that a slow one holds up no other.

use std::time::Duration;

use futures_util::future::try_join;
use itertools::Itertools;
use redis::RedisResult;
use redis::aio::MultiplexedConnection;
use thumbup_redis::{Address, Endpoint};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::hotkeys::Hotkeys;
use super::info::{Info, Work};
use super::monitor::Monitored;
use super::refusal::{Failure, explain};
use super::sample::{By, Method, Plan, Sample, Shape};
use super::shapes::Shapes;

const PERIOD: Duration = Duration::from_secs(1);
/// How many rows of each sample go into the history, and how many are measured.
const ROWS: usize = 300;
const LEADERS: usize = 10;
/// A server that answers so much later than it should, and was not computing, was frozen.
const STALL_SECONDS: f64 = 2.0;

pub(super) enum NodeUpdate {
    /// The first sample begins, or the first after a failure.
    Started,
    Sampled {
        sample: Box<Sample>,
        shapes: Vec<(Vec<u8>, Shape)>,
        stalled_seconds: f64,
    },
    Failed(Failure),
}

pub(super) struct Node {
    plan: Plan,
    endpoint: Endpoint,
    address: Address,
    /// It outlasts a connection, since it knows which session is ours.
    hotkeys: Hotkeys,
    shapes: Shapes,
}

/// What a failure ends.
struct Link {
    control: MultiplexedConnection,
    monitor: Monitored,
    /// The end of the last sample.
    last: Option<(Instant, Option<Info>)>,
}

impl Node {
    pub(super) fn new(plan: Plan, endpoint: Endpoint, address: Address) -> Self {
        Self { hotkeys: Hotkeys::new(plan.by), plan, endpoint, address, shapes: Shapes::default() }
    }

    /// Takes a last sample after `stop`, and leaves the server as it was found.
    pub(super) async fn run(mut self, stop: CancellationToken, tell: impl Fn(NodeUpdate)) {
        let (mut link, mut is_failing) = (None, false);
        loop {
            let (is_last, next) = (stop.is_cancelled(), Instant::now() + PERIOD);
            let has_link = link.is_some();
            let update = tokio::select! {
                update = self.step(&mut link, is_last, &tell) => update.unwrap_or_else(NodeUpdate::Failed),
                // Without a link there is no sample to wait for.
                () = stop.cancelled(), if !has_link => break,
            };
            is_failing = matches!(update, NodeUpdate::Failed(_));
            // A slow server is not asked once more.
            let is_late = stop.is_cancelled() && Instant::now() > next;
            let is_over = is_last
                || is_late
                || matches!(&update, NodeUpdate::Failed(failure) if failure.is_permanent);
            tell(update);
            if is_over {
                break;
            }
            stop.run_until_cancelled(tokio::time::sleep_until(next)).await;
        }
        drop(link);
        let time_limit = if is_failing { PERIOD } else { 2 * self.plan.timeout };
        self.hotkeys.close(&self.endpoint, &self.address, time_limit).await;
    }

    async fn step(
        &mut self,
        kept: &mut Option<Link>,
        is_last: bool,
        tell: &impl Fn(NodeUpdate),
    ) -> Result<NodeUpdate, Failure> {
        let mut link = match kept.take() {
            Some(link) => link,
            None => {
                let control = self.endpoint.open_node(&self.address).await;
                let control = control.map_err(|error| explain(&self.endpoint, "auth", error))?;
                Link { control, monitor: Monitored::new(), last: None }
            }
        };
        let update = self.sample(&mut link).await;
        let update = update.inspect_err(|_| self.salvage(&link).into_iter().for_each(tell))?;
        if self.plan.method == Method::Monitor && !is_last {
            link.monitor.listen(&self.endpoint, &self.address, self.plan.timeout).await?;
        }
        *kept = Some(link);
        Ok(update)
    }

    /// The commands of the last moment before a failure may be what caused it.
    fn salvage(&self, Link { monitor, last, .. }: &Link) -> Option<NodeUpdate> {
        let elapsed = last.as_ref()?.0.elapsed();
        let mut sample = monitor.salvage().sample(&self.plan, None, &self.shapes, None);
        sample.condense(ROWS, &self.plan);
        sample.seconds = elapsed.min(PERIOD).as_secs_f64();
        let stalled_seconds = elapsed.saturating_sub(PERIOD).as_secs_f64();
        (!sample.rows.is_empty()).then(|| NodeUpdate::Sampled {
            sample: sample.into(),
            shapes: Vec::new(),
            stalled_seconds,
        })
    }

    async fn sample(&mut self, link: &mut Link) -> Result<NodeUpdate, Failure> {
        let (Self { plan, endpoint, hotkeys, shapes, .. }, Link { control, monitor, last }) =
            (self, link);
        let marker = (plan.method == Method::Monitor).then(|| monitor.marker().to_owned());
        let info = read_info(endpoint, control.clone(), plan.method, marker);
        let (mut sample, (info, is_marked)) = if plan.method == Method::Hotkeys {
            hotkeys.check(endpoint, control).await?;
            try_join(hotkeys.turn(plan, endpoint, control.clone()), info).await?
        } else {
            (Sample::default(), info.await?)
        };
        let heard = if plan.method == Method::Monitor {
            Some(monitor.take(is_marked).await?)
        } else {
            None
        };
        let Some((began, before)) = last.take() else {
            *last = Some((Instant::now(), info));
            return Ok(NodeUpdate::Started);
        };
        let (ended, info) = last.insert((Instant::now(), info));
        let work =
            info.as_ref().zip(before).map(|(now, it)| now.since(&it, u8::from(is_marked).into()));
        let databases = info.as_ref().map_or(&[0][..], |info| &info.databases);

        // Without the marker, MONITOR would take the watch's own questions for a client's.
        let may_ask = heard.is_none() || is_marked;
        if let Some((calls, unheard)) = &heard {
            if may_ask && work.is_some() {
                shapes.look_up(control, databases, calls.suspects()).await;
            }
            sample = calls.sample(plan, work.as_ref(), shapes, *unheard);
        }
        let seconds =
            work.as_ref().and_then(|it| it.seconds).unwrap_or((*ended - began).as_secs_f64());
        let stalled_seconds = work.map_or(0.0, |work| complete(&mut sample, plan, &work, seconds));
        sample.seconds = seconds - stalled_seconds;
        sample.condense(ROWS, plan);

        let leaders =
            sample.rows.iter().k_largest_by_key(LEADERS, |(_, usage)| usage.rank(plan.by));
        let leaders =
            leaders.map(|(key, _)| &**key).filter(|_| may_ask && plan.lists_keys()).collect_vec();
        shapes.look_up(control, databases, leaders.clone()).await;
        let shapes =
            leaders.into_iter().filter_map(|key| Some((key.into(), shapes.get(key)?.clone())));
        Ok(NodeUpdate::Sampled { shapes: shapes.collect(), sample: sample.into(), stalled_seconds })
    }
}

/// `None` if it is refused, and the method can do without. Also says whether the marker was sent. It
/// goes in the same write, so that no command comes between the two.
async fn read_info(
    endpoint: &Endpoint,
    mut control: MultiplexedConnection,
    method: Method,
    marker: Option<String>,
) -> Result<(Option<Info>, bool), Failure> {
    let (mut pipe, failed) = (redis::pipe(), |error| explain(endpoint, "info", error));
    marker.into_iter().for_each(|marker| _ = pipe.cmd("PING").arg(marker));
    pipe.cmd("INFO").arg("all").ignore_errors();
    let mut replies: Vec<RedisResult<String>> =
        pipe.query_async(&mut control).await.map_err(failed)?;
    let info = match replies.pop().transpose().map_err(failed) {
        Err(failure) if failure.is_permanent && method != Method::Info => None,
        text => text?.map(|text| Info::parse(&text)),
    };
    Ok((info, replies.pop().is_some_and(|pong| pong.is_ok())))
}

/// Adds what INFO knows, so that shares are of all commands. Returns for how long the server was frozen.
fn complete(sample: &mut Sample, plan: &Plan, work: &Work, seconds: f64) -> f64 {
    let has_every_time = plan.method != Method::Info && plan.by != By::Bytes && !sample.is_partial;
    let (load, commands_us) = work.load(has_every_time.then_some(sample.total.micros));
    if plan.method == Method::Info {
        sample.rows.extend(work.commands.iter().map(|(name, usage)| (name.clone().into(), *usage)));
        sample.total.uses = work.commands.values().fold(0.0, |sum, it| sum + it.uses);
    }
    sample.total.micros = sample.total.micros.max(commands_us);
    sample.total.bytes = sample.total.bytes.max(work.bytes);
    // A server that shares its cores may get only part of one, and is still not frozen.
    let idle = seconds - PERIOD.as_secs_f64() - 4.0 * load.busy / 1e6;
    sample.load = Some(load);
    if idle > STALL_SECONDS { idle } else { 0.0 }
}
