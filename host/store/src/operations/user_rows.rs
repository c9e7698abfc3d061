//! Finds and removes what the tables hold of one user, a little at a time.

use itertools::{Either, Itertools};

use crate::connection::Session;
use crate::error::Result;
use crate::kinds::Action;
use crate::model::{Change, now_unix_ms};
use crate::names::{Target, User};
use crate::store::{Store, retry};
use crate::tables::apply::{self, Attempt, Origin, Outcome};
use crate::tables::jobs::{self, Invalidation};
use crate::tables::setup::Mode;
use crate::tables::{authors, dead_letters, events, reactions};

/// Few enough that the targets' other writers hardly wait.
const PAGE: usize = 250;

/// What one transaction of an erasure did.
pub struct Swept {
    pub stale: Invalidation,
    pub has_more: bool,
}

impl Store {
    /// Whether the user has a reaction, is a post's author, or is in an event other than their erasure.
    pub async fn has_rows_of(&self, user: &User) -> Result<bool> {
        has_rows(&mut self.reader().await?, user).await
    }

    /// Takes back some of the user's reactions, or else some of their authorships and events.
    pub async fn sweep_user(&self, mode: &Mode, user: &User) -> Result<Swept> {
        retry(|| async {
            let mut tx = self.begin().await?;
            let (mut changed, mut has_more) = remove_reactions(&mut tx, mode, user).await?;
            if !has_more {
                let posts = authors::posts_by(&mut tx, user, PAGE).await?;
                authors::clear(&mut tx, user, &posts).await?;
                let events = events::naming(&mut tx, user, PAGE).await?;
                events::strike_out(&mut tx, &events).await?;
                has_more = posts.len() == PAGE || events.len() == PAGE;
                changed.extend(posts.into_iter().map(Target::from));
            }
            let stale = jobs::add_invalidation(&mut tx, mode.redis().is_some(), changed).await?;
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
    Ok(!reactions::of_user(session, user, 1).await?.is_empty()
        || !authors::posts_by(session, user, 1).await?.is_empty()
        || !events::naming(session, user, 1).await?.is_empty())
}

/// Returns the targets whose counts it changed, and whether it found any rows.
async fn remove_reactions(
    tx: &mut Session,
    mode: &Mode,
    user: &User,
) -> Result<(Vec<Target>, bool)> {
    let (rows, unix_ms) = (reactions::of_user(tx, user, PAGE).await?, now_unix_ms());
    // The rows of a deleted target count nowhere, nor does one of a kind that cannot be.
    let (changes, strays): (Vec<_>, Vec<_>) =
        rows.iter().partition_map(|(row, type_name, target)| match target.clone().zip(row.kind) {
            Some((target, kind)) => Either::Left(Change {
                user: user.clone(),
                target,
                kind,
                action: Action::Off,
                unix_ms,
            }),
            None => Either::Right((row, type_name.as_str())),
        });
    let applied =
        apply::changes(tx, (mode, Origin::Job, Attempt::Bisecting), &changes, &[]).await?;
    for outcome in applied.outcomes {
        if let Outcome::Refused(error) = outcome {
            return Err(error);
        }
    }
    reactions::delete_strays(tx, &strays).await?;
    Ok((applied.counts.into_keys().collect(), !rows.is_empty()))
}
