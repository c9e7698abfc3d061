//! `thumbup serve`

use std::io::{IsTerminal, Write};
use std::pin::pin;

use thumbup_server::settings::{Admission, BackEnds, Caching, Credentials, Events};
use thumbup_server::{Host, PendingTrust};

use super::listen::{Listen, announce};
use super::signals::{Stop, stop_signal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  thumbup serve
  thumbup serve --config /etc/thumbup/thumbup.toml
  thumbup serve --database mysql://thumbup@db/thumbup --redis redis://cache --listen 0.0.0.0:9199")]
pub(super) struct Args {
    #[command(flatten)]
    listen: Listen,
    #[command(flatten)]
    credentials: Credentials,
    #[command(flatten)]
    back_ends: BackEnds,
    #[command(flatten)]
    caching: Caching,
    #[command(flatten)]
    events: Events,
    #[command(flatten)]
    admission: Admission,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let (trust, dev_login) = (PendingTrust::new(&args.credentials)?, args.credentials.dev_login);
    let listener = args.listen.bind(dev_login.then_some("--dev-login")).await?;
    let mut stop = pin!(stop_signal(Stop::Asked)?);
    let host = tokio::select! {
        host = Host::start(&listener, &args.back_ends, &args.caching, &args.events) => host?,
        () = &mut stop => return Ok(()),
    };
    let (key_file, trust) = (trust.key_file(), trust.finish()?);

    if dev_login {
        host.warn_of_dev_login().await;
    }
    // Output that goes to a file or a pipe is a log, and no place for the key.
    let shows_key = key_file.is_some() && std::io::stdout().is_terminal();
    announce(listener.local_addr()?, trust.first_api_key().filter(|_| shows_key).as_ref());
    if let Some((file, is_new)) = key_file {
        let which = if is_new { "A new" } else { "The" };
        let _ = writeln!(std::io::stdout(), "{which} API key is in {}", file.display());
    }
    host.serve(listener, trust, &args.admission, stop).await
}
