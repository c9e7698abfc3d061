//! A host's life: starting, serving and stopping.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures_util::FutureExt;
use thumbup_backends::journal::Flusher;
use thumbup_backends::migration::{self, Migration};
use thumbup_backends::settings::BackEnds;
use thumbup_backends::tasks;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::app::App;
use crate::http;
use crate::http::credentials::Trust;
use crate::settings::{Admission, Caching, Events};

const FLUSH_DEADLINE: Duration = Duration::from_secs(5);
const JOBS_DEADLINE: Duration = Duration::from_secs(1);

/// A process runs one.
pub struct Host {
    pub(crate) app: Arc<App>,
    flusher: Option<Flusher>,
}

impl Host {
    /// Connects to the back ends and warms the cache. Clients of `listener` are left waiting, unless
    /// the database has to be migrated first.
    pub async fn start(
        listener: &TcpListener,
        back_ends: &BackEnds,
        caching: &Caching,
        events: &Events,
    ) -> anyhow::Result<Self> {
        let migrate = async |migration: Migration| {
            http::refuse_during(listener, migration::WAITING, migration.run_when_alone()).await?
        };
        let (app, flusher) =
            App::start(back_ends, caching, events, http::live_event, migrate).await?;
        Ok(Self { app, flusher })
    }

    pub async fn warn_of_dev_login(&self) {
        tracing::warn!("with --dev-login, whoever reaches this host can log in as any user");
        // The database has just answered, and a mere hint is no reason to stop.
        if let Ok(Some(hint)) = self.app.logins.hint_without_users().await {
            tracing::warn!("{hint}");
        }
    }

    /// Serves until `stop`, or until a background task fails. Then it finishes the requests in
    /// progress, and flushes the journal.
    pub async fn serve(
        self,
        listener: TcpListener,
        trust: Trust,
        admission: &Admission,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let Self { app, flusher } = self;
        let (served, no_more_likes) = oneshot::channel::<()>();
        let flushing = flusher.map(|flusher| {
            tasks::service("flusher", flusher.run(async { drop(no_more_likes.await) }))
        });
        let (feed, live) = (app.feed.clone(), app.live.clone());
        let stop = async {
            tokio::select! {
                () = stop => {}
                _ = tasks::failure() => {}
            }
            feed.close();
            live.close();
        };
        http::serve(listener, app, trust, admission, stop).await;
        drop(served);
        let flushed = match flushing {
            Some(flushing) => match tokio::time::timeout(FLUSH_DEADLINE, flushing).await {
                Ok(Ok(Some(flushed))) => flushed.map_err(anyhow::Error::from),
                _ => Err(anyhow!("it took too long")),
            },
            None => Ok(()),
        };
        tasks::stop(JOBS_DEADLINE).await;
        if let Some(name) = tasks::failure().now_or_never() {
            bail!("stopped because the task {name:?} failed");
        }
        flushed
            .context("stopped without a last flush; the next host to run flushes what Redis holds")
    }
}
