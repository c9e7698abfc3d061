//! `thumbup proxy`: the proxy, joined to the server's page and metrics.

use std::io::Write;

use futures_util::FutureExt;
use thumbup_proxy::{Proxy, Settings};
use thumbup_server::settings::Switch;
use thumbup_server::{ApiKey, serve_tool_metrics, serve_tool_page};

use super::listen::{bind, dashboard};
use super::signals::{Stop, stop_signal};

const DASHBOARD: &str = "127.0.0.1:9199";
const DANGER: &str = "clients reach Redis from the proxy's address, past its firewall and its \
                      protected mode, and without TLS";

// `listen` and `allow_remote` have ids of their own, so that the service's settings do not apply.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  thumbup proxy cache:6379
  thumbup proxy redis://cache --observe --dashboard
  thumbup proxy redis+cluster://a:6379,b:6379 --stale-ok 'feed:*' --metrics 127.0.0.1:9198")]
#[command(mut_arg("observe", |flag| flag.switch(false)))]
pub(super) struct Args {
    /// The address that clients connect to
    #[arg(id = "proxy_listen", long = "listen", value_name = "ADDR")]
    #[arg(default_value = "127.0.0.1:6380")]
    listen: String,
    /// Listen beyond loopback, though clients then reach Redis from the proxy's address
    #[arg(id = "proxy_allow_remote", long = "allow-remote", switch = false)]
    allow_remote: bool,
    /// How many threads serve clients [default: half of the cores, and at most 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    threads: Option<u8>,
    #[command(flatten)]
    settings: Settings,
    /// Show the hot keys in a browser [default: 127.0.0.1:9199]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = DASHBOARD)]
    dashboard: Option<String>,
    /// Serve /metrics for Prometheus on this address, to anyone who can reach it
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
}

impl Args {
    /// The proxy shares its machine with the application, and threads that compete with that for cores
    /// only slow both.
    pub(super) fn threads(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or((cores / 2).clamp(1, 8), usize::from)
    }
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let listener = bind(&args.listen, (!args.allow_remote).then_some(DANGER)).await?;
    // In a variable or the file, the flag without an address is `true`.
    let page = match args.dashboard.as_deref() {
        Some("true") => Some(DASHBOARD),
        address => address.filter(|&it| it != "false"),
    };
    let proxy = Proxy::open(args.settings, page.is_some() || args.metrics.is_some()).await?;
    let mut outlets = vec![std::future::pending().boxed()];
    if let Some(address) = &args.metrics {
        outlets.push(
            serve_tool_metrics(bind(address, None).await?, proxy.metrics.subscribe()).boxed(),
        );
    }
    let stop = stop_signal(Stop::Asked)?;
    if let Some(address) = page {
        let (listener, key) = (bind(address, None).await?, ApiKey::generate()?);
        let _ = writeln!(std::io::stdout(), "{}", dashboard(listener.local_addr()?, Some(&key)));
        let (page, never) = (proxy.page.subscribe(), std::future::pending());
        outlets.push(serve_tool_page("proxy", listener, key, page, never).boxed());
    }
    let _ = writeln!(std::io::stdout(), "Listening on redis://{}", listener.local_addr()?);
    tokio::select! {
        biased;
        () = proxy.run(listener, stop) => {}
        _ = futures_util::future::select_all(outlets) => {}
    }
    Ok(())
}
