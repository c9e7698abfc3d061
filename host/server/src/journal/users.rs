//! The users' hashes, seen from outside the like script.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use thumbup_store::{Kinds, Table, TargetId, User};

use super::requests::Holder;
use super::streams::Streams;
use crate::error::Result;

/// The like script drops a whole hash that has more. Keep it equal to the constant in `like.lua`.
pub(crate) const MAX_FIELDS: usize = 1_024;

/// Two are equal only if the user changed nothing in between, since they hold the lease and the
/// position of the last change.
#[derive(PartialEq)]
pub(crate) struct UserHash(BTreeMap<String, String>);

impl UserHash {
    /// Whether the user has given nothing to the targets that it lacks.
    pub(crate) fn is_whole(&self) -> bool {
        self.0.get("whole").is_some_and(|whole| whole == "1")
    }

    pub(crate) fn answers(&self) -> impl Iterator<Item = (TargetId, Kinds)> {
        self.0
            .iter()
            .filter_map(|(id, kinds)| Some((TargetId(id.parse().ok()?), Kinds::parse(kinds)?)))
    }
}

impl Streams {
    /// Pages of the users whose rows in a table Redis holds. One may appear twice.
    pub(crate) fn holders(&self, table: Table) -> impl Stream<Item = Result<Vec<Holder>>> {
        let pattern = format!("{}:*", Holder::kind_of_key(table));
        // A scan covers one node, and every partition may be on another.
        let scans = match self.redis.is_cluster() {
            true => (0..self.keys.partitions()).map(|p| self.keys.name(p, &pattern)).collect(),
            false => vec![self.keys.in_any_partition(&pattern)],
        };
        let keys = stream::iter(scans).flat_map(|pattern| self.redis.scan_hashes(pattern));
        let holder = move |key: &String| {
            Some(Holder { user: User::unescape(key.rsplit(':').next()?)?, table })
        };
        keys.err_into().map_ok(move |keys| keys.iter().filter_map(holder).collect())
    }

    /// The hashes that the database should agree with now: those without unflushed changes.
    pub(crate) async fn settled(&self, holders: &[Holder]) -> Result<BTreeMap<User, UserHash>> {
        let groups =
            holders.iter().cloned().into_group_map_by(|it| self.keys.partition_of_user(&it.user));
        let calls = groups.into_iter().map(|(partition, holders)| async move {
            let keys = holders.iter().map(|holder| holder.key(&self.keys)).collect_vec();
            let hashes: Vec<BTreeMap<_, _>> =
                self.flush_script(partition, &keys, ("inspect", &holders)).await?;
            Result::<_>::Ok(holders.into_iter().zip(hashes))
        });
        let hashes = try_join_all(calls).await?.into_iter().flatten();
        Ok(hashes
            .filter(|(_, hash)| !hash.is_empty())
            .map(|(holder, hash)| (holder.user, UserHash(hash)))
            .collect())
    }

    /// Safe at any moment: the user's next request loads the hashes again.
    pub(crate) async fn forget(&self, user: &User) -> Result<()> {
        self.forget_all(std::slice::from_ref(user)).await
    }

    pub(crate) async fn forget_all(&self, users: &[User]) -> Result<()> {
        let groups = users.iter().into_group_map_by(|user| self.keys.partition_of_user(user));
        let calls = groups.into_values().map(|users| {
            let key =
                |(user, table): (&User, _)| Holder { user: user.clone(), table }.key(&self.keys);
            let holders = users.into_iter().cartesian_product([Table::Likes, Table::Reactions]);
            let keys = holders.map(key).collect_vec();
            let delete = redis::cmd("DEL").arg(&keys).clone();
            async move { self.redis.query::<()>(&keys[0], delete).await }
        });
        Ok(try_join_all(calls.collect_vec()).await.map(drop)?)
    }
}
