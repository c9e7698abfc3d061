//! The users' hashes, seen from outside the like script.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use thumbup_store::{Kinds, Target, User};

use super::streams::Streams;
use crate::error::Result;

/// Two are equal only if the user changed nothing in between, since they hold the lease and the
/// position of the last change.
#[derive(PartialEq)]
pub struct UserHash(BTreeMap<String, String>);

impl UserHash {
    /// Whether the user has given nothing to the targets that it lacks.
    pub fn is_whole(&self) -> bool {
        self.0.get("whole").is_some_and(|whole| whole == "1")
    }

    pub fn answers(&self) -> impl Iterator<Item = (Target, Kinds)> {
        self.0.iter().filter_map(|(name, kinds)| Target::unescape(name).zip(Kinds::parse(kinds)))
    }
}

impl Streams {
    pub fn key_of(&self, user: &User) -> String {
        self.keys.of_user("user", user)
    }

    /// Pages of the users who have a hash. One may appear twice.
    pub fn users(&self) -> impl Stream<Item = Result<Vec<User>>> {
        let scans = self.keys.scan_patterns("user:*", self.redis.is_cluster());
        let keys = stream::iter(scans).flat_map(|pattern| self.redis.scan_hashes(pattern));
        let user = |key: &String| User::unescape(key.rsplit(':').next()?);
        keys.err_into().map_ok(move |keys| keys.iter().filter_map(user).collect())
    }

    /// The hashes that the database should agree with now: those without unflushed changes or an
    /// outdated target.
    pub async fn settled(&self, users: &[User]) -> Result<BTreeMap<User, UserHash>> {
        let groups = users.iter().cloned().into_group_map_by(|it| self.keys.partition_of_user(it));
        let calls = groups.into_iter().map(|(partition, users)| async move {
            let edited = self.keys.name(partition, "edited");
            let keys = [edited]
                .into_iter()
                .chain(users.iter().map(|user| self.key_of(user)))
                .collect_vec();
            let names = users.iter().map(|user| user.escaped().into_owned()).collect_vec();
            let hashes: Vec<BTreeMap<_, _>> =
                self.flush_script(partition, &keys, ("inspect", names)).await?;
            Result::<_>::Ok(users.into_iter().zip(hashes))
        });
        let hashes = try_join_all(calls).await?.into_iter().flatten();
        Ok(hashes
            .filter(|(_, hash)| !hash.is_empty())
            .map(|(user, hash)| (user, UserHash(hash)))
            .collect())
    }

    /// Safe at any moment: the user's next request loads the hash again.
    pub async fn forget(&self, user: &User) -> Result<()> {
        self.forget_all(std::slice::from_ref(user)).await
    }

    pub(crate) async fn forget_all(&self, users: &[User]) -> Result<()> {
        let groups = users.iter().into_group_map_by(|user| self.keys.partition_of_user(user));
        let calls = groups.into_values().map(|users| {
            let keys = users.into_iter().map(|user| self.key_of(user)).collect_vec();
            let delete = redis::cmd("DEL").arg(&keys).clone();
            async move { self.redis.query::<()>(&keys[0], delete).await }
        });
        Ok(try_join_all(calls.collect_vec()).await.map(drop)?)
    }
}
