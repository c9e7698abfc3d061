//! Finds and removes what the tables hold of one user, a little at a time.

use super::jobs::Job;
use super::sweep_step::{PAGE, Swept};
use super::sweeps;
use crate::connection::Session;
use crate::error::Result;
use crate::names::{Target, User};
use crate::store::{Store, retry};
use crate::sweep::Sweep;
use crate::tables::reactions::{self, ALL_TABLES, Owner};
use crate::tables::setup::Mode;
use crate::tables::{authors, dead_letters, events, jobs, restrictions};

impl Store {
    /// Whether the user has a reaction, is a post's author, or is named by a ban, a job, or an event other
    /// than their erasure.
    pub async fn has_rows_of(&self, user: &User) -> Result<bool> {
        has_rows(&mut self.reader_of_all().await?, user).await
    }

    /// Whether a merge from or into the user is under way.
    pub async fn has_merge_of(&self, user: &User) -> Result<bool> {
        let all = sweeps::running(&mut self.reader().await?).await?;
        Ok(all.iter().any(|sweep| sweep.is_merge() && sweep.users().contains(&user)))
    }

    /// Takes back some of the user's reactions, or else some of their authorships and events.
    pub async fn sweep_user(&self, mode: &Mode, job: &Job, user: &User) -> Result<Swept> {
        let all = Sweep::Remove { user: user.clone(), type_name: None, since_ms: 0 };
        let swept = self.sweep(mode, job, &all).await?;
        if swept.has_more {
            return Ok(swept);
        }
        retry(|| async {
            let mut tx = self.begin().await?;
            let posts = authors::posts_by(&mut tx, user, PAGE).await?;
            authors::clear(&mut tx, user, &posts).await?;
            let events = events::naming(&mut tx, user, PAGE).await?;
            events::strike_out(&mut tx, &events).await?;
            restrictions::erase_name(&mut tx, user).await?;
            let has_more = posts.len() == PAGE || events.len() == PAGE;
            let edited = posts.into_iter().map(Target::from).collect();
            let stale = jobs::add_invalidation(&mut tx, mode.redis().is_some(), edited).await?;
            tx.commit().await?;
            Ok(Swept { stale, has_more })
        })
        .await
    }

    /// Takes the user's lines out of the dead letters, and leaves other users'.
    pub async fn erase_dead_letters(&self, user: &User) -> Result<()> {
        let mut after = None;
        loop {
            let page = dead_letters::naming(&mut self.reader().await?, user, after).await?;
            let Some(&last) = page.last() else { return Ok(()) };
            let mut tx = self.begin().await?;
            for source in page {
                dead_letters::strike_out(&mut tx, source, user).await?;
            }
            tx.commit().await?;
            after = Some(last);
        }
    }
}

pub(super) async fn has_rows(session: &mut Session, user: &User) -> Result<bool> {
    // First, since a sweep that ends in between leaves rows.
    Ok(sweeps::running(session).await?.iter().any(|sweep| sweep.users().contains(&user))
        || !reactions::find(session, &Owner::User(user), ALL_TABLES, 1).await?.is_empty()
        || !authors::posts_by(session, user, 1).await?.is_empty()
        || !events::naming(session, user, 1).await?.is_empty()
        || !restrictions::select_one(session, user).await?.name.is_empty())
}
