//! `thumbup sinks`

use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use thumbup_backends::clock::unix_ms;
use thumbup_backends::deployment::recorded_setup;
use thumbup_backends::settings::BackEnds;
use thumbup_store::{Sequence, Store};

use crate::report::say;

const EVENT_ID_DIGITS: usize = 16;

const DETAILS: &str = "\
Without a sink's name, it shows each sink's position and lag. With an event's id, the sink goes on
after that event, which skips one that the receiver keeps refusing. Run --to now before a sink's
first start to send it only new events.

Hosts forget a sink by themselves once none has served it for --event-retention, and for at least
an hour.

Exit status:
  0  Done
  2  It failed, the events have expired, or a host serves the sink to forget";

const HELP: &str =
    "Hosts keep running, and follow a move within seconds. Moving back sends events \
again, under the same ids. Moving forward skips them.

Examples:
  thumbup sinks
  thumbup sinks webhook --to now
  thumbup sinks amqp --to 2h
  thumbup sinks webhook --forget";

#[derive(clap::Args)]
#[command(after_help = HELP, after_long_help = format!("{DETAILS}\n\n{HELP}"))]
pub struct Args {
    /// The sink to move or to forget
    #[arg(value_parser = ["webhook", "amqp", "rocketmq"], requires = "action")]
    sink: Option<String>,
    /// Where it goes on from: oldest, now, an event's id, an age such as 2h, or a time such as
    /// 2026-03-01T10:00:00Z
    #[arg(long, value_name = "PLACE", requires = "sink", group = "action", value_parser = place)]
    to: Option<Place>,
    /// Let events expire without waiting for it, once no host has it any more
    #[arg(long, requires = "sink", group = "action")]
    forget: bool,
    #[command(flatten)]
    back_ends: BackEnds,
}

#[derive(Clone, Copy)]
enum Place {
    After(Sequence),
    UnixMs(i64),
}

fn place(text: &str) -> Result<Place, &'static str> {
    let ms = |since: Duration| i64::try_from(since.as_millis()).ok();
    let time = || {
        ms(humantime::parse_rfc3339_weak(text).ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?)
    };
    let age = || Some(unix_ms() - ms(humantime::parse_duration(text).ok()?)?);
    // A shorter number is more likely a Unix time, or an age without its unit.
    let event = || text.parse().ok().filter(|_| text.len() >= EVENT_ID_DIGITS);
    let place = match text {
        "oldest" => Some(Place::UnixMs(0)),
        "now" => Some(Place::UnixMs(i64::MAX)),
        _ => event().map(Place::After).or_else(|| time().or_else(age).map(Place::UnixMs)),
    };
    place.ok_or("use oldest, now, an event's id, an age such as 2h, or a time in UTC")
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.back_ends.open_store(false).await?;
    let setup = recorded_setup(&store).await?;
    match (&args.sink, args.to) {
        (Some(sink), Some(place)) => {
            // Events that have no number yet would come after any place.
            store.sequence(&setup.mode).await?;
            move_to(&store, sink, place).await?;
        }
        (Some(sink), None) => {
            store.forget_sink(sink).await?;
            let is_served = store.sinks().await?.iter().any(|it| it.name == *sink);
            ensure!(
                !is_served,
                "a host serves this sink; take --{sink} out of every host's settings first"
            );
        }
        (None, _) => {}
    }
    let sinks = store.sinks().await?;
    if sinks.is_empty() {
        say("There is no sink. `thumbup serve` makes one with --webhook, --amqp or --rocketmq.");
    }
    for sink in sinks {
        let lag = sink.waiting_since_ms.map_or("up to date".into(), |since| {
            let seconds = (unix_ms() - since).max(0) as u64 / 1_000;
            format!("{} behind", humantime::format_duration(Duration::from_secs(seconds)))
        });
        let host = if sink.lease_ms > unix_ms() {
            "a host serves it"
        } else {
            "no host serves it just now"
        };
        say(format_args!("{}: at {}, {lag}; {host}", sink.name.escape_debug(), sink.position));
    }
    Ok(())
}

async fn move_to(store: &Store, sink: &str, place: Place) -> anyhow::Result<()> {
    let position = match place {
        Place::UnixMs(at) => store.cursor_at(at).await?,
        Place::After(event) => {
            ensure!(event <= store.feed_ends().await?[1], "the feed has not reached {event}");
            event
        }
    };
    let moved = store.move_sink(sink, position).await.context("cannot move the sink")?;
    ensure!(
        moved,
        "events after {position} have expired; --to oldest goes back as far as possible"
    );
    Ok(())
}
