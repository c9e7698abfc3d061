//! `thumbup proxy`: the proxy, joined to the server's page and metrics.

use std::io::Write;

use futures_util::FutureExt;
use thumbup_proxy::{Listener, Proxy, Settings};
use thumbup_server::settings::Switch;
use thumbup_server::{ApiKey, serve_tool_metrics, serve_tool_page};

use super::handover::{Handover, inherited, socket_path};
use super::listen::{dashboard, resolve};
use super::signals::{Stop, on_hang_up, stop_signal};

const DASHBOARD: &str = "127.0.0.1:9199";
const DANGER: &str = "clients reach Redis from the proxy's address, past its firewall and its \
                      protected mode";

// `listen` and `allow_remote` have ids of their own, so that the service's settings do not apply.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  thumbup proxy cache:6379
  thumbup proxy redis://cache --observe --dashboard
  thumbup proxy redis+cluster://a:6379,b:6379 --stale-ok 'feed:*' --metrics 127.0.0.1:9198")]
#[command(mut_arg("observe", |flag| flag.switch(false)))]
pub(super) struct Args {
    /// Where clients connect: addresses or paths of Unix sockets, separated by commas. systemd's sockets take
    /// their place
    #[arg(
        id = "proxy_listen",
        long = "listen",
        value_name = "ADDR",
        default_value = "127.0.0.1:6380"
    )]
    #[arg(value_delimiter = ',', action = clap::ArgAction::Set)]
    listen: Vec<String>,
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
    /// Serve /metrics, /healthz and /readyz on this address, to anyone who can reach it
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

pub(super) async fn run(args: Args, reread: fn() -> anyhow::Result<Args>) -> anyhow::Result<()> {
    let Args { listen, allow_remote, threads, settings, dashboard: page, metrics } = args;
    let (danger, redis) = ((!allow_remote).then_some(DANGER), settings.redis_name()?);
    let scheme = if settings.has_tls() { "rediss" } else { "redis" };
    let (stop, mut listeners) = (stop_signal(Stop::Asked)?, inherited(danger)?);
    // In a variable or the file, the flag without an address is `true`.
    let page_address = match page.as_deref() {
        Some("true") => Some(DASHBOARD),
        address => address.filter(|&it| it != "false"),
    };
    // A mistake in the flags is told before any in Redis.
    for address in listen.iter().filter(|it| listeners.is_empty() && socket_path(it).is_none()) {
        resolve(address.trim(), danger).await?;
    }
    // First, so that it takes no client from a running proxy before it can serve one.
    let proxy = Proxy::open(settings, page_address.is_some() || metrics.is_some()).await?;
    let reloading = on_hang_up(|| {
        let reload = |new: Args| {
            let mut kept = proxy.reload(new.settings)?;
            let fixed = [
                ("listen", new.listen != listen),
                ("allow_remote", new.allow_remote != allow_remote),
                ("threads", new.threads != threads),
                ("dashboard", new.dashboard != page),
                ("metrics", new.metrics != metrics),
            ];
            kept.extend(fixed.into_iter().filter_map(|(name, differs)| differs.then_some(name)));
            Ok(kept)
        };
        match reread().and_then(reload) {
            Ok(kept) if kept.is_empty() => tracing::info!("reloaded the settings"),
            Ok(kept) => tracing::warn!(
                "reloaded the settings, but a restart is needed for {}",
                kept.join(", ")
            ),
            Err(error) => tracing::error!("kept the running settings: {error:#}"),
        }
    })?;

    let handover = Handover::begin(&redis, &listen[0]);
    let own = if listeners.is_empty() { &listen[..] } else { &[] };
    for address in own.iter().map(|it| it.trim()) {
        let listener = handover.listen(address, danger).await?;
        let address = match &listener {
            Listener::Tcp(listener) => listener.local_addr()?.to_string(),
            #[cfg(unix)]
            Listener::Unix(_) => address.into(),
        };
        listeners.push((listener, address));
    }
    let mut outlets = vec![reloading.boxed_local()];
    if let Some(address) = &metrics {
        let (listener, text) = (handover.tcp(address, None).await?, proxy.metrics.subscribe());
        outlets.push(serve_tool_metrics(listener, text, proxy.readiness()).boxed_local());
    }
    if let Some(address) = page_address {
        let (listener, key) = (handover.tcp(address, None).await?, ApiKey::generate()?);
        let _ = writeln!(std::io::stdout(), "{}", dashboard(listener.local_addr()?, Some(&key)));
        let (page, never) = (proxy.page.subscribe(), std::future::pending());
        outlets.push(serve_tool_page("proxy", listener, key, page, never).boxed_local());
    }
    for (_, address) in &listeners {
        let url = socket_path(address)
            .map_or(format!("{scheme}://{address}"), |it| format!("unix://{it}"));
        let _ = writeln!(std::io::stdout(), "Listening on {url}");
    }
    tokio::select! {
        biased;
        () = proxy.run(listeners.into_iter().map(|it| it.0).collect(), stop) => {}
        _ = futures_util::future::select_all(outlets) => {}
    }
    Ok(())
}
