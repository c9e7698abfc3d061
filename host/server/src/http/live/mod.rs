//! `/v1/live/{type}`: counts as server-sent events.

mod seats;

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, SelectAll};
use futures_util::{FutureExt, StreamExt};
use itertools::Itertools;
use serde::Serialize;
use thumbup_backends::clock::unix_seconds;
use thumbup_backends::error::Error;
use thumbup_backends::tasks;
use thumbup_store::{Counts, Readers, Target, Type};
use tokio::sync::watch;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};
use warp::http::{HeaderMap, HeaderName};

use self::seats::Seat;
pub(super) use self::seats::Seats;
use super::auth::{Caller, Claim};
use super::credentials::Trust;
use super::feed::{self, MAX_TARGETS};
use super::input;
use super::reactions::read::ByKind;
use super::reactions::{Request, names};
use super::reply::{self, Problem, Reply};
use crate::app::App;

/// How often a stream checks that its viewer may still read.
const CHECK_PERIOD: Duration = Duration::from_secs(1);
/// So often it checks the credential too, and sends a comment, so that no proxy takes it for dead.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(15);
/// A browser comes back after a time in this range, so that a restart does not meet all at once.
const RETRY_MS: std::ops::Range<u32> = 500..3_000;

pub(crate) fn event(of: &Type, target: &Target, counts: &Counts) -> Bytes {
    #[derive(Serialize)]
    struct Data<'a> {
        r#type: &'a str,
        id: Cow<'a, str>,
        counts: ByKind<'a>,
    }
    let data = Data { r#type: &of.name, id: target.id(), counts: ByKind(of, counts) };
    format!("data: {}\n\n", serde_json::to_string(&data).expect("plain data")).into()
}

pub(super) async fn open(
    app: &Arc<App>,
    seats: &Arc<Seats>,
    request: &Request<'_>,
    name: &str,
) -> Reply {
    let &Request { caller, query, headers, client, trust, .. } = request;
    input::only_parameters(query, &["id"])?;
    let of = names::type_named(app, &input::segment(name)?).await?;
    caller.on(&of).require(of.definition.read)?;
    let ids = input::parameter(query, "id").collect_vec();
    if !(1..=MAX_TARGETS).contains(&ids.len()) {
        let detail =
            format!("name 1 to {MAX_TARGETS} targets, as in ?id=a&id=b, not {}", ids.len());
        return Err(Problem::bad_request(detail));
    }
    let mut targets: Vec<Target> = ids.iter().map(|id| Target::new(&of.name, id)).try_collect()?;
    targets = targets.into_iter().unique().collect();
    let client = caller.require_key().is_err().then_some(client);
    let seat = seats.take(client, targets.len(), app.live.is_half_full())?;
    leave_out_missing_posts(app, &mut targets).await?;
    // The targets are followed until the next round, so a client that leaves keeps its seat for as long.
    let live = app.live.clone();
    let opening =
        tasks::job("opening of a stream", async move { (live.subscribe(targets).await, seat) });
    let (receivers, seat) =
        opening.await.ok().flatten().ok_or(Error::Busy("the stream was cut short"))?;

    let mut checks = interval_at(Instant::now() + CHECK_PERIOD, CHECK_PERIOD);
    checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // A login is checked by the database, so one that is not needed is dropped.
    let is_needless = matches!(caller, Caller::Cookie(_)) && of.definition.read == Readers::Anyone;
    let caller = if is_needless { Caller::Anonymous } else { caller.clone() };
    let viewer = Viewer {
        app: app.clone(),
        trust: trust.clone(),
        type_name: of.name.clone(),
        expiry: Claim::read(headers, trust)?.expiry(),
        credential: (!matches!(caller, Caller::Anonymous)).then(|| Claim::copy_of(headers).into()),
        caller,
        events: stream::select_all(receivers?.into_iter().map(events_of)),
        checks,
        last_heartbeat: Instant::now(),
        _seat: seat,
    };
    let retry = Bytes::from(format!("retry: {}\n\n", fastrand::u32(RETRY_MS)));
    let rest = stream::unfold(viewer, async |mut viewer| Some((viewer.next().await?, viewer)));
    let mut response = reply::stream(
        "text/event-stream",
        stream::iter([retry]).chain(rest).map(Ok::<_, Infallible>),
    );
    // Or nginx would hold the events back.
    reply::set(&mut response, const { HeaderName::from_static("x-accel-buffering") }, "no");
    Ok(response)
}

/// As a feed does, and on its budget for made-up ids.
async fn leave_out_missing_posts(app: &App, targets: &mut Vec<Target>) -> Result<(), Problem> {
    let unknown = targets.iter().filter(|it| it.must_be_created() && !app.tiers.known.knows(it));
    let unknown = unknown.cloned().collect_vec();
    let feed = feed::load(app, &Caller::Anonymous, &unknown).await?;
    if !feed.unchecked.is_empty() {
        return Err(Error::Limited("too many posts are asked for that may not exist").into());
    }
    targets
        .retain(|target| !unknown.contains(target) || feed.found.iter().any(|it| it.0 == *target));
    Ok(())
}

fn events_of(receiver: watch::Receiver<Bytes>) -> BoxStream<'static, Bytes> {
    let next = async |mut receiver: watch::Receiver<Bytes>| {
        receiver.changed().await.ok()?;
        let event = receiver.borrow_and_update().clone();
        Some((event, receiver))
    };
    stream::unfold(receiver, next).boxed()
}

struct Viewer {
    app: Arc<App>,
    trust: Arc<Trust>,
    type_name: String,
    caller: Caller,
    /// Of a token, in Unix seconds.
    expiry: Option<i64>,
    credential: Option<Box<HeaderMap>>,
    events: SelectAll<BoxStream<'static, Bytes>>,
    checks: Interval,
    last_heartbeat: Instant,
    _seat: Seat,
}

impl Viewer {
    /// `None` ends the stream.
    async fn next(&mut self) -> Option<Bytes> {
        loop {
            let event = tokio::select! {
                // A check that is due goes first, however slowly the viewer reads.
                biased;
                _ = self.checks.tick() => None,
                Some(event) = self.events.next() => Some(event),
            };
            let of = self.app.types.get(&self.type_name)?;
            self.caller.may_read(of.definition.read).then_some(())?;
            if event.is_some() {
                return event;
            }
            let is_closed = self.app.live.is_closing() && self.events.is_empty();
            if is_closed || self.expiry.is_some_and(|at| at <= unix_seconds()) {
                return self.last_events();
            }
            if self.last_heartbeat.elapsed() >= HEARTBEAT_PERIOD {
                self.last_heartbeat = Instant::now();
                return Box::pin(self.is_still_known())
                    .await
                    .then_some(Bytes::from_static(b":\n\n"));
            }
        }
    }

    /// Those that are ready, if there are any. Only checks follow, and the next ends the stream.
    fn last_events(&mut self) -> Option<Bytes> {
        let ready = std::iter::from_fn(|| self.events.next().now_or_never().flatten());
        let ready = ready.collect_vec().concat();
        self.events.clear();
        self.checks.reset_immediately();
        (!ready.is_empty()).then(|| ready.into())
    }

    /// A key may have been withdrawn, or a login ended.
    async fn is_still_known(&mut self) -> bool {
        let Some(headers) = &self.credential else { return true };
        let Ok(claim) = Claim::read(headers, &self.trust) else { return false };
        let now = claim.check(&self.trust, &self.app.logins).await;
        now.is_ok_and(|now| std::mem::discriminant(&now) == std::mem::discriminant(&self.caller))
    }
}
