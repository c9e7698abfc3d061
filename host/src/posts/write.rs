//! Writes: to the database first, and then to the caches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use itertools::Itertools;

use super::Posts;
use crate::cache::{Key, PostView, Value};
use crate::db;
use crate::db::edits::Note;
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::model::{Draft, Presence};
use crate::trouble::Trouble;

const TIDY_PERIOD: Duration = Duration::from_millis(500);
const TIDY_PAUSE: Duration = Duration::from_millis(10);

impl Posts {
    /// Returns the post, and whether it is new.
    pub(crate) async fn put(
        &self,
        id: PostId,
        draft: Draft,
    ) -> Result<Presence<(Arc<PostView>, bool)>> {
        let (posts, note) = (self.clone(), Note::new(id));
        self.edit(note, async move {
            let saved = db::posts::put(&posts.database, &posts.mode, note, &draft).await?;
            let saved = saved.map(|s| (PostView::new(s.post.into(), s.like_count), s.created));
            Ok((saved.as_ref().map(|(view, _)| view.clone()), saved))
        })
        .await
    }

    /// Returns how things stood before.
    pub(crate) async fn delete(&self, id: PostId) -> Result<Presence<()>> {
        let (posts, note) = (self.clone(), Note::new(id));
        self.edit(note, async move {
            let before = db::posts::delete(&posts.database, &posts.mode, note).await?;
            let now = if before == Presence::Absent { Presence::Absent } else { Presence::Deleted };
            Ok((now, before))
        })
        .await
    }

    /// Hands committed counts to both caches.
    pub(crate) async fn counts_changed(self, counts: BTreeMap<PostId, i64>) -> Result<()> {
        let counts = counts.into_iter().collect_vec();
        // Before L2, which may be slow. A load that finds the old count there in the meantime keeps
        // it until the next change, or for a second.
        counts.iter().for_each(|&(post, count)| self.l1.write_count(post, count));
        match &self.l2 {
            Some(l2) => l2.overwrite_counts(&counts).await,
            None => Ok(()),
        }
    }

    /// Drops from Redis, for ever, the posts whose editing host could not.
    pub(crate) async fn finish_edits(self) {
        static FAILING: Trouble = Trouble::new("cannot drop edited posts from Redis");
        repeat(&FAILING, || async {
            let notes = db::edits::some(&mut self.database.reader().await?).await?;
            self.drop_from_l2(&notes).await.map(|()| !notes.is_empty())
        })
        .await;
    }

    /// Removes the likes of deleted posts, for ever.
    pub(crate) async fn purge_deleted(self) {
        static FAILING: Trouble = Trouble::new("cannot purge a deleted post's likes");
        repeat(&FAILING, || db::posts::purge_page(&self.database)).await;
    }

    /// Runs a change in a task of its own, so that the caches hear of it even if the client leaves.
    async fn edit<T: Send + 'static>(
        &self,
        note: Note,
        change: impl Future<Output = Result<(Presence<Arc<PostView>>, T)>> + Send + 'static,
    ) -> Result<T> {
        let posts = self.clone();
        let task = tokio::spawn(async move {
            let outcome = change.await;
            // A commit that seemed to fail may land later still, so then the note must stay.
            if outcome.is_ok() {
                let _ = posts.drop_from_l2(&[note]).await;
            }
            let now = outcome.as_ref().ok().map(|(post, _)| Value::Post(post.clone()));
            posts.l1.write(Key::Post(note.post), now);
            outcome.map(|(_, reply)| reply)
        });
        task.await.unwrap_or(Err(Error::Busy("the host is stopping")))
    }

    async fn drop_from_l2(&self, notes: &[Note]) -> Result<()> {
        let Some(l2) = self.l2.as_ref().filter(|_| !notes.is_empty()) else { return Ok(()) };
        try_join_all(notes.iter().map(|note| l2.drop_post(note.post))).await?;
        db::edits::clear(&self.database, notes).await
    }
}

/// `step` returns whether there is more to do at once.
async fn repeat<F: Future<Output = Result<bool>>>(failing: &Trouble, step: impl Fn() -> F) {
    loop {
        let more = db::retry(&step).await.inspect_err(|error| failing.report(error));
        tokio::time::sleep(if more.unwrap_or(false) { TIDY_PAUSE } else { TIDY_PERIOD }).await;
    }
}
