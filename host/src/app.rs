//! Puts a host's parts together.

use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::FutureExt;
use thumbup_core::TopK;

use crate::cache::{HotKeys, L1};
use crate::db::setup::{self, Adoption};
use crate::deployment::Deployment;
use crate::error::{Error, Result};
use crate::journal::{Flusher, Journal, Store};
use crate::likes::Likes;
use crate::posts::Posts;
use crate::settings::{BackEnds, Caching};

pub(crate) struct App {
    pub(crate) posts: Posts,
    pub(crate) likes: Likes,
    journal: Option<Arc<Store>>,
}

impl App {
    /// Also returns the flusher, if there is one, for the caller to run.
    pub(crate) async fn start(
        back_ends: &BackEnds,
        caching: &Caching,
    ) -> anyhow::Result<(Arc<Self>, Option<Flusher>)> {
        TopK::new(caching.detector()).context("bad --hot setting")?;
        let Deployment { database, setup, l2, journal: store } =
            Deployment::start(back_ends, Adoption::None).await?;
        ensure!(setup.adoption != Adoption::Begun, "`thumbup adopt` was interrupted; run it again");
        let posts = Posts {
            database: database.clone(),
            mode: Arc::new(setup.mode.clone()),
            l1: L1::new(caching.l1_entries),
            l2,
            hot: Arc::new(HotKeys::new(TopK::new(caching.detector().seed(setup.seed))?)),
        };
        let flusher = store.clone().map(|store| {
            let posts = posts.clone();
            let on_counts = Box::new(move |counts| posts.clone().counts_changed(counts).boxed());
            Flusher::new(store, database, setup.mode, on_counts)
        });

        if let Some(flusher) = &flusher {
            flusher.check_fleet().await?;
        }
        tokio::spawn(posts.hot.clone().keep_time());
        tokio::spawn(posts.clone().purge_deleted());
        if posts.l2.is_some() {
            tokio::spawn(posts.clone().finish_edits());
        }
        let likes = Likes::new(posts.clone(), flusher.as_ref().map(Journal::new));
        Ok((Arc::new(Self { posts, likes, journal: store }), flusher))
    }

    /// Whether this host can take a like now.
    pub(crate) async fn check_ready(&self) -> Result<()> {
        let setup = setup::read(&mut self.posts.database.reader().await?).await?;
        let setup = setup.ok_or(Error::database("thumbup_setup is empty"))?;
        setup.expect(&self.posts.mode)?;
        if setup.draining {
            return Err(Error::Busy("`thumbup switch` is running, or must be run again"));
        }
        match &self.journal {
            Some(store) => store.check_intact().await,
            None => Ok(()),
        }
    }
}
