//! `thumbup demo`

use std::io::Write;

use thumbup_server::settings::Browsers;
use thumbup_server::{ApiKey, Demo};

use super::listen::{Listen, announce, reachable};
use super::signals::{Stop, stop_signal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  thumbup demo
  thumbup demo --listen 127.0.0.1:8080 --cors-origins http://localhost:5173")]
pub(super) struct Args {
    #[command(flatten)]
    listen: Listen,
    /// The API key [default: a new one]
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    #[command(flatten)]
    browsers: Browsers,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let key = args.api_key.as_deref().map_or_else(ApiKey::generate, ApiKey::new)?;
    let listener = args.listen.bind(Some("the demo")).await?;
    let stop = stop_signal(Stop::AlsoHangUp)?;
    let (demo, address) = (Demo::start(&listener).await?, listener.local_addr()?);
    announce(address, args.api_key.is_none().then_some(&key));
    let shown = if args.api_key.is_none() { key.reveal() } else { "YOUR_KEY" };
    let _ = writeln!(std::io::stdout(), "{}", Demo::invitation(reachable(address), shown));
    demo.serve(listener, reachable(address), key, args.browsers, stop).await
}
