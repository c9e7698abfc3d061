//! Changes of the targets themselves: to the database first, and then to the caches.

use std::sync::Arc;

use futures_util::future::join_all;
use thumbup_backends::error::{Error, Result};
use thumbup_backends::tasks;
use thumbup_store::{
    Counts, Draft, Invalidation, Party, PostId, Presence, Sanction, Saved, Target,
};

use super::Writer;
use crate::observe::hot_keys::Access;
use crate::tiers::view::{Value, View};

/// What is stale now, what the target is now if that is known, and the reply.
type Edited<T> = (Invalidation, Option<Presence<Arc<View>>>, T);

impl Writer {
    /// Returns the post, and whether it is new.
    pub(crate) async fn put_post(
        self: &Arc<Self>,
        id: PostId,
        draft: Draft,
    ) -> Result<Presence<(Arc<View>, bool)>> {
        let writer = self.clone();
        self.edit(vec![id.into()], async move {
            let (saved, stale) = writer.store.put_post(&writer.mode, id, &draft).await?;
            let saved = saved.map(|Saved { post, like_count, created }| {
                (View::new(Counts::of_post(like_count), Some(post.into())), created)
            });
            Ok((stale, Some(saved.as_ref().map(|(view, _)| view.clone())), saved))
        })
        .await
    }

    /// Returns how things stood before.
    pub(crate) async fn delete_post(self: &Arc<Self>, id: PostId) -> Result<Presence<()>> {
        let writer = self.clone();
        self.edit(vec![id.into()], async move {
            let (before, stale) = writer.store.delete_post(&writer.mode, id).await?;
            // Its id is never used again. A lock that is left does no harm.
            let _ = writer
                .store
                .sanction(&writer.mode, &[Party::Target(id.into())], Sanction::None)
                .await;
            let now = if before == Presence::Absent { Presence::Absent } else { Presence::Deleted };
            Ok((stale, Some(now), before))
        })
        .await
    }

    /// Removes every reaction of targets that are not posts, those in the journal too. Their locks stay.
    pub(crate) async fn delete_targets(self: &Arc<Self>, targets: Vec<Target>) -> Result<()> {
        self.flushed().await?;
        let writer = self.clone();
        self.edit(targets.clone(), async move {
            // They may have been used again already.
            Ok((writer.store.delete_targets(&writer.mode, &targets).await?, None, ()))
        })
        .await
    }

    /// Fills an empty database.
    pub(crate) async fn create_posts(&self, posts: &[(PostId, Draft)]) -> Result<()> {
        posts.iter().for_each(|&(id, _)| self.tiers.known.learn(Target::from(id).digest()));
        Ok(self.store.create_posts(posts).await?)
    }

    /// Runs a change in a task of its own, so that the caches hear of it even if the client leaves.
    async fn edit<T: Send + 'static>(
        &self,
        targets: Vec<Target>,
        change: impl Future<Output = Result<Edited<T>>> + Send + 'static,
    ) -> Result<T> {
        let tiers = self.tiers.clone();
        targets.iter().for_each(|target| tiers.hot.count(target.into(), Access::Write));
        let task = tasks::job("edit", async move {
            // Should this host die after its commit, nobody finds the old text in L2.
            if let Some(l2) = &tiers.l2 {
                join_all(targets.iter().map(|target| l2.hold(target))).await;
            }
            // A commit that seemed to fail may land later still. Its job then sees to Redis.
            let (stale, now, reply) = change.await.inspect_err(|_| tiers.forget(&targets))?;
            if !matches!(now, Some(Presence::Absent)) {
                targets.iter().for_each(|target| tiers.known.learn(target.digest()));
            }
            let _ = tiers.replace(&stale, now.map(Value::Target)).await;
            Ok(reply)
        });
        task.await.ok().flatten().unwrap_or(Err(Error::Busy("the edit was cut short")))
    }
}
