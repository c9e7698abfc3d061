//! The statements that serve reactions, as data: read, cross, lock, write, and the blind write that does both.
//!
//! An engine turns each into SQL that takes one round trip. They decide nothing, so the rules in
//! `tables::apply` are written once for every engine.

use foldhash::HashSet;
use itertools::Itertools;

use crate::ids::PostId;
use crate::kinds::{Counts, Kinds};
use crate::model::{Change, Table};
use crate::names::{Target, TargetId, User};

/// What a row of a read or a lock tells. The columns are
/// `tag, name, number, user, kind, counts, row id, milliseconds`.
pub(crate) mod tag {
    /// A target's name, number and counts.
    pub(crate) const COUNTS: i64 = 0;
    /// The number of a deleted post.
    pub(crate) const DELETED: i64 = 1;
    /// A reaction of a pair that was asked for, with all columns.
    pub(crate) const PAIR: i64 = 2;
    /// A user's row in `thumb`, with its post's count if that post exists.
    pub(crate) const LIKE: i64 = 3;
    /// The same in `thumbup_reaction`.
    pub(crate) const REACTION: i64 = 4;
    /// As the number, the digest of a user who has lately taken a reaction back.
    pub(crate) const REMOVAL: i64 = 5;
    /// The set-up's ack mode, deployment, Redis and switches.
    pub(crate) const SETUP: i64 = 6;
    /// A type's name, and as the counts its definition.
    pub(crate) const TYPE: i64 = 7;
    /// As the name and the number, an erased user's digest and their cut-off.
    pub(crate) const ERASURE: i64 = 8;
    /// As the number, the version of the bans and locks, unless there have never been any.
    pub(crate) const RESTRICTIONS: i64 = 9;
    /// As the name, the stamp of a shard's barrier.
    pub(crate) const STAMP: i64 = 10;
}

/// Targets, and pairs of a user and a target, by the tables that hold them. Each list is sorted and
/// has nothing twice.
#[derive(Default)]
pub(crate) struct Keys<'a> {
    pub(crate) posts: Vec<i64>,
    pub(crate) names: Vec<&'a str>,
    /// Numbered users and posts.
    pub(crate) likes: Vec<(i64, i64)>,
    /// Posts and text users.
    pub(crate) post_pairs: Vec<(i64, &'a User)>,
    pub(crate) named_pairs: Vec<(&'a str, &'a User)>,
}

impl<'a> Keys<'a> {
    pub(crate) fn add_target(&mut self, target: &'a Target) {
        match target {
            Target::Post(post) => self.posts.push(post.get()),
            Target::Named(name) => self.names.push(name),
        }
    }

    pub(crate) fn add_pair(&mut self, user: &'a User, target: &'a Target) {
        match (user, target) {
            (User::Number(user), Target::Post(post)) => self.likes.push((user.get(), post.get())),
            (_, Target::Post(post)) => self.post_pairs.push((post.get(), user)),
            (_, Target::Named(name)) => self.named_pairs.push((name, user)),
        }
    }

    /// Those that concern these targets.
    pub(crate) fn of(&self, targets: &HashSet<Target>) -> Self {
        let has_post = |id| PostId::new(id).is_some_and(|post| targets.contains(&post.into()));
        let has_name = |name: &str| targets.contains(&Target::Named(name.into()));
        Self {
            posts: self.posts.iter().copied().filter(|&id| has_post(id)).collect(),
            names: self.names.iter().copied().filter(|name| has_name(name)).collect(),
            likes: self.likes.iter().copied().filter(|it| has_post(it.1)).collect(),
            post_pairs: self.post_pairs.iter().copied().filter(|it| has_post(it.0)).collect(),
            named_pairs: self.named_pairs.iter().copied().filter(|it| has_name(it.0)).collect(),
        }
    }

    pub(crate) fn sorted(self) -> Self {
        Self {
            posts: distinct(self.posts),
            names: distinct(self.names),
            likes: distinct(self.likes),
            post_pairs: distinct(self.post_pairs),
            named_pairs: distinct(self.named_pairs),
        }
    }
}

pub(crate) fn distinct<T: Ord>(all: Vec<T>) -> Vec<T> {
    all.into_iter().sorted_unstable().dedup().collect()
}

/// A set of [last bytes](Target::last_byte) of numbers, the highest bit first. It rules out most of a
/// user's reactions without a look at their targets.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mask(pub(crate) [u8; 32]);

impl Mask {
    pub(crate) const ALL: Self = Self([u8::MAX; 32]);

    pub(crate) fn of(targets: &[Target]) -> Self {
        let mut mask = Self::default();
        targets
            .iter()
            .map(Target::last_byte)
            .for_each(|it| mask.0[it as usize / 8] |= 128 >> (it % 8));
        mask
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }
}

/// Reads one snapshot, and locks nothing.
#[derive(Default)]
pub(crate) struct Read<'a> {
    pub(crate) keys: Keys<'a>,
    /// The users whose ranges are read, in `thumb` and in `thumbup_reaction`. Unless the limit is
    /// reached, an engine may leave out the rows that a user's mask rules out.
    pub(crate) likers: Vec<(i64, Mask)>,
    pub(crate) reactors: Vec<(&'a User, Mask)>,
    /// The most rows from each of those tables, in the order of their users.
    pub(crate) limit: usize,
    /// The digests of the users whose removals matter.
    pub(crate) removers: Vec<i64>,
}

/// Gives `userId, target, kind` and the time in milliseconds for each pair of a user and a target, by a
/// lookup in the table's unique index.
pub(crate) struct Cross<'a> {
    pub(crate) table: Table,
    pub(crate) targets: &'a [TargetId],
    pub(crate) users: &'a [&'a User],
}

/// Takes the barrier in shared mode, and then locks the targets: posts first, each table in the order
/// of its key. A name without a row gets one in its turn, so no two batches can deadlock.
pub(crate) struct Lock<'a> {
    pub(crate) keys: Keys<'a>,
    /// For each name, its number if it needs one.
    pub(crate) numbers: Vec<i64>,
    pub(crate) types: Vec<&'a str>,
    /// Erasures that began before this time are left out.
    pub(crate) since_ms: i64,
}

/// It is refused unless it adds and removes exactly the rows that it names.
#[derive(Default)]
pub(crate) struct Write<'a> {
    /// A user, a post and a time in seconds.
    pub(crate) new_likes: Vec<(i64, i64, i64)>,
    pub(crate) new_reactions: Vec<NewReaction<'a>>,
    /// Each row's table, its target's number and its id.
    pub(crate) removed: Vec<(Table, i64, i64)>,
    /// Each post with what its count moves by.
    pub(crate) post_steps: Vec<(i64, i64)>,
    /// Each name with its number and its new counts.
    pub(crate) counts: Vec<(&'a str, i64, String)>,
    /// The names and numbers of targets that lose their row, unless they still have a reaction, hidden or not.
    pub(crate) unused: Vec<(&'a str, i64)>,
    /// A target's number and a user's digest.
    pub(crate) removals: Vec<(i64, i64)>,
    /// A target's number and what the sequencer is to publish.
    pub(crate) pending: Vec<(i64, String)>,
}

impl Write<'_> {
    pub(crate) fn removed_from(&self, table: Table) -> Vec<i64> {
        self.removed.iter().filter(|it| it.0 == table).map(|it| it.2).collect()
    }
}

pub(crate) struct NewReaction<'a> {
    pub(crate) target: i64,
    pub(crate) type_name: &'a str,
    pub(crate) user: &'a User,
    pub(crate) kind: i64,
    pub(crate) unix_ms: i64,
}

/// Takes the barrier and locks the targets as [`Lock`] does, carries out the steps, leaves a receipt for the
/// sequencer, and commits. Its one row has the receipt's second half. If the mode, a type or a version is not as it says,
/// an erasure began after a change was made, or the deadline has passed, it does nothing, and gives NULL and the
/// types' definitions. The third column is the database's time.
pub(crate) struct Blind<'a> {
    /// As the set-up has it: the ack mode, the Redis and the switches.
    pub(crate) mode: (&'a str, String, i64),
    /// The version of the bans and locks.
    pub(crate) restrictions: i64,
    pub(crate) types: Vec<&'a str>,
    pub(crate) definitions: Vec<String>,
    /// By the database's clock.
    pub(crate) deadline_ms: i64,
    /// Sorted. Each has a number in case it is new, and what its counts gain if no step finds a row.
    pub(crate) names: Vec<&'a str>,
    pub(crate) numbers: Vec<i64>,
    pub(crate) gains: Vec<Counts>,
    pub(crate) steps: Vec<Step<'a>>,
    /// The receipt's first half.
    pub(crate) asked: String,
}

/// No two steps add or remove the same row.
pub(crate) struct Step<'a> {
    pub(crate) change: &'a Change,
    /// Its target's index among the names.
    pub(crate) place: usize,
    /// Whether it adds the change's kind, unless the user has it.
    pub(crate) adds: bool,
    pub(crate) removes: Kinds,
}
