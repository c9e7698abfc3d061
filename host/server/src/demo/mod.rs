//! The real server on a temporary SQLite file, with sample posts, types and clients of its own.

mod reactions;
mod traffic;

use std::net::SocketAddr;

use anyhow::Context;
use clap::{Command, FromArgMatches};
use tempfile::TempDir;
use thumbup_backends::settings::BackEnds;
use thumbup_backends::tasks;
use tokio::net::TcpListener;

use crate::host::Host;
use crate::http::credentials::{ApiKey, Trust};
use crate::settings::{Admission, Browsers, Caching};

const USERS: u32 = 100;

pub struct Demo {
    host: Host,
    _folder: TempDir,
}

impl Demo {
    pub async fn start(listener: &TcpListener) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let database = format!("sqlite://{}", folder.path().join("demo.db").display());
        // Only defaults, so that no variable can point the demo's traffic at real data.
        let back_ends = BackEnds { database, ..defaults()? };
        let caching = Caching { hot_k: 100, hot_min_count: 10, hot_width: 256, ..defaults()? };
        let host = Host::start(listener, &back_ends, &caching, &defaults()?).await?;
        traffic::create_posts(&host.app).await?;
        reactions::declare(&host.app).await?;
        back_ends.open_store(false).await?.create_sample_users(USERS).await?;
        Ok(Self { host, _folder: folder })
    }

    /// A reaction for a newcomer to try.
    pub fn invitation(address: SocketAddr, key: &str) -> String {
        format!(
            "Buttons on a sample article: http://{address}/demo/article\n\
             \nThere are posts with likes, comments with votes and photos with emoji. Vote as Ann:\n  \
             curl -X PUT http://{address}/v1/reactions/comment/c1-1/up \\\n    \
             -H 'Authorization: Bearer {key}' -H 'X-User-Id: ann'"
        )
    }

    /// Its clients reach the listener at `address`.
    pub async fn serve(
        self,
        listener: TcpListener,
        address: SocketAddr,
        key: ApiKey,
        browsers: Browsers,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let (viral, viral_posts) = tokio::sync::mpsc::channel(1);
        self.host.app.dashboard.demo.get_or_init(|| viral);
        let visitors =
            tasks::service("demo traffic", traffic::run(address, key.clone(), viral_posts));
        let stop = async {
            stop.await;
            visitors.abort();
        };
        let trust = Trust { dev_login: true, ..Trust::only(key) };
        self.host.serve(listener, trust, &Admission { browsers, ..defaults()? }, stop).await
    }
}

fn defaults<T: clap::Args + FromArgMatches>() -> Result<T, clap::Error> {
    T::from_arg_matches(&T::augment_args(Command::new("")).try_get_matches_from([""])?)
}
