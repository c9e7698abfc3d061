//! Bans, locks and the sources of running merges, all of which a host keeps in memory.
//!
//! They change under the exclusive barrier, and each change raises one version. A write goes by the copy in
//! memory, and compares only that version with the database's, or with the journal's.

use foldhash::HashMap;
use parking_lot::{RwLock, RwLockReadGuard};
use xxhash_rust::xxh3::xxh3_128;

use crate::error::Refusal;
use crate::model::Change;
use crate::names::{Target, User, sha256_half};

/// They take 75 MB of each host's memory.
pub(crate) const MAX_RESTRICTIONS: usize = 3_000_000;

/// Stands for a user or a target. It is the same in every database, so that an export can carry the ban of a
/// user who has been erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject([u8; 16]);

impl Subject {
    pub fn parse(digits: &str) -> Option<Self> {
        hex::decode(digits).ok()?.try_into().ok().map(Self)
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl From<&User> for Subject {
    fn from(user: &User) -> Self {
        Self(sha256_half(&format!("ban {user}")))
    }
}

/// Every read asks for these, and they need hide nothing, so the hash is a fast one.
impl From<&Target> for Subject {
    fn from(target: &Target) -> Self {
        let hash = match target {
            Target::Post(post) => xxh3_128(&post.get().to_le_bytes()),
            Target::Named(name) => xxh3_128(name.as_bytes()),
        };
        Self(hash.to_be_bytes())
    }
}

/// What a moderator has decided. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sanction {
    #[default]
    None = 0,
    Lock = 1,
    /// The user's reactions are hidden, or soon will be.
    Ban = 2,
    BanKeepingReactions = 3,
    /// It holds until the hidden reactions are back, so that none of those undoes a later change.
    LiftedBan = 4,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Restriction {
    pub(crate) sanction: Sanction,
    /// Whether it is the source of a merge that runs.
    pub(crate) is_merging: bool,
}

impl Restriction {
    pub(crate) fn to_number(self) -> i64 {
        2 * self.sanction as i64 + i64::from(self.is_merging)
    }

    pub(crate) fn from_number(number: i64) -> Self {
        use Sanction::{Ban, BanKeepingReactions, LiftedBan, Lock};
        let mut all = [Lock, Ban, BanKeepingReactions, LiftedBan].into_iter();
        let sanction = all.find(|&it| it as i64 == number / 2).unwrap_or_default();
        Self { sanction, is_merging: number % 2 == 1 }
    }

    fn refusal(self) -> Option<Refusal> {
        match self.sanction {
            Sanction::None => self.is_merging.then_some(Refusal::Merging),
            Sanction::Lock => Some(Refusal::TargetLocked),
            _ => Some(Refusal::Banned),
        }
    }
}

/// All of them, as of one version.
#[derive(Default)]
pub struct Restrictions {
    pub(crate) version: i64,
    pub(crate) by_subject: HashMap<Subject, Restriction>,
}

impl Restrictions {
    pub fn version(&self) -> i64 {
        self.version
    }

    pub fn sanction(&self, of: impl Into<Subject>) -> Sanction {
        self.get(of).sanction
    }

    pub fn is_locked(&self, target: &Target) -> bool {
        self.sanction(target) == Sanction::Lock
    }

    /// Why a user may not make this change, if they may not.
    pub fn refusal(&self, Change { user, target, .. }: &Change) -> Option<Refusal> {
        self.get(user).refusal().or_else(|| self.get(target).refusal())
    }

    pub(crate) fn get(&self, of: impl Into<Subject>) -> Restriction {
        let all = Some(&self.by_subject).filter(|all| !all.is_empty());
        all.and_then(|all| all.get(&of.into()).copied()).unwrap_or_default()
    }
}

/// The copy in memory.
#[derive(Default)]
pub(crate) struct KnownRestrictions {
    pub(crate) all: RwLock<Restrictions>,
    /// When it was last found to be right, or 0 if it is in doubt. Whoever reads the table holds this.
    pub(crate) confirmed_ms: tokio::sync::Mutex<i64>,
}

impl KnownRestrictions {
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Restrictions> {
        self.all.read()
    }
}
