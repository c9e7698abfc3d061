//! `thumbup demo`: the real server on a temporary SQLite file, with clients of its own.

use anyhow::Context;
use clap::{Command, FromArgMatches};

use super::signals::{Stop, stop_signal};
use super::{api_key, serve, traffic};
use crate::app::App;
use crate::settings::{BackEnds, Caching};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address to serve HTTP on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9199")]
    listen: String,
    /// The API key [default: a new one]
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let key = match &args.api_key {
        Some(key) => crate::http::ApiKey::new(key.trim())?,
        None => api_key::generate()?,
    };
    let listener = serve::bind(&args.listen).await?;
    let stop = stop_signal(Stop::AlsoHangUp)?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let database = format!("sqlite://{}", folder.path().join("demo.db").display());
    // Only defaults, so that no variable can point the demo's traffic at real data.
    let back_ends = BackEnds { database, ..defaults()? };
    let caching = Caching { hot_k: 100, hot_min_count: 10, hot_width: 256, ..defaults()? };
    let (app, flusher) = App::start(&back_ends, &caching).await?;

    let address = listener.local_addr()?;
    traffic::create_posts(&app).await?;
    let (viral, wishes) = tokio::sync::mpsc::channel(1);
    app.dashboard.demo.get_or_init(|| viral);
    serve::announce(address, args.api_key.is_none().then_some(&key));
    let visitors = tokio::spawn(traffic::run(serve::reachable(address), key.clone(), wishes));
    let stop = async {
        stop.await;
        visitors.abort();
    };
    serve::serve(
        listener,
        app,
        flusher,
        crate::http::Keys { api: key, edge: None },
        &defaults()?,
        stop,
    )
    .await
}

fn defaults<T: clap::Args + FromArgMatches>() -> Result<T, clap::Error> {
    T::from_arg_matches(&T::augment_args(Command::new("")).try_get_matches_from([""])?)
}
