//! The users who are being erased, or have just been. A host knows them only by their digests, so it
//! can still clear its memory of one whose erasure ended while it was away.

use std::collections::HashSet;
use std::sync::Arc;

use thumbup_store::{User, UserDigest};

use crate::observe::key::Key;

#[derive(Clone, Default)]
pub(crate) struct Erased {
    deployment: i64,
    digests: Arc<HashSet<UserDigest>>,
}

impl Erased {
    pub(crate) fn new(deployment: i64, digests: impl IntoIterator<Item = UserDigest>) -> Self {
        Self { deployment, digests: Arc::new(digests.into_iter().collect()) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.digests.is_empty()
    }

    pub(crate) fn has(&self, user: &User) -> bool {
        self.has_escaped(&user.escaped())
    }

    /// Takes the name of a hot key.
    pub(crate) fn is_in(&self, key: &str) -> bool {
        Key::user_in(key).is_some_and(|user| self.has_escaped(user))
    }

    fn has_escaped(&self, user: &str) -> bool {
        !self.is_empty() && self.digests.contains(&UserDigest::new(self.deployment, user))
    }
}
