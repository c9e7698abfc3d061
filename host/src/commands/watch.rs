//! `thumbup watch`: the tool, joined to the server's page and metrics.

use futures_util::FutureExt;
use thumbup_server::{ApiKey, serve_tool_metrics, serve_tool_page};
use thumbup_terminal as terminal;
use thumbup_tools::watch::{self, Args, Outlets};

use super::listen::{announce, bind};
use super::signals::{Stop, stop_signal};

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let dashboard = match &args.dashboard {
        Some(address) => Some((bind(address, None).await?, ApiKey::generate()?)),
        None => None,
    };
    let metrics = match &args.metrics {
        Some(address) => Some(bind(address, None).await?),
        None => None,
    };
    let (stop, outlets) = (stop_signal(Stop::AlsoSuspend)?.shared(), Outlets::default());
    let (mut pages, has_page) = (outlets.page.subscribe(), dashboard.is_some());

    let scraped = async {
        match metrics {
            Some(listener) => {
                serve_tool_metrics(listener, outlets.metrics.subscribe(), || Ok(())).await
            }
            None => std::future::pending().await,
        }
    };
    let watching = async {
        tokio::select! {
            watched = watch::run(args, &outlets, stop.clone()) => watched?,
            () = scraped => {}
        }
        if has_page && stop.peek().is_none() {
            terminal::note("the watch is over; the dashboard stays until Ctrl-C");
        }
        anyhow::Ok(())
    };
    let serving = async {
        let Some((listener, key)) = dashboard else { return Ok(()) };
        tokio::select! {
            changed = pages.changed() => changed?,
            () = stop.clone() => return Ok(()),
        }
        announce(listener.local_addr()?, Some(&key));
        serve_tool_page("watch", listener, key, pages, stop.clone()).await;
        Ok(())
    };
    tokio::try_join!(watching, serving).map(drop)
}
