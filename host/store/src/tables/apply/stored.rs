//! What the tables hold of a batch's targets and users, read in one round trip.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use smallvec::SmallVec;

use super::terms::{Origin, Terms};
use crate::batch::{self, Keys, tag};
use crate::connection::Session;
use crate::error::{Error, Refusal, Result};
use crate::kinds::{Kind, Kinds};
use crate::model::{Change, Reaction};
use crate::names::{POST, Target, TargetId, User};
use crate::restrictions::{KnownRestrictions, Sanction};
use crate::row::Row;
use crate::shards::{self, first_serial};
use crate::tables::counters::{self, Counter};
use crate::tables::jobs::UserDigest;
use crate::tables::setup::{self, FORMAT_MARK};
use crate::tables::targets::{self, CountsByTarget, TargetRow};
use crate::tables::{batches, hidden, reactions, restrictions, types};
use crate::types::Type;

#[derive(Clone, Copy)]
pub(super) struct ReactionRow {
    pub(super) kind: Kind,
    pub(super) id: i64,
    /// When it was made.
    pub(super) unix_ms: i64,
    pub(super) is_hidden: bool,
}

pub(super) type ReactionRows = SmallVec<[ReactionRow; 1]>;

pub(super) fn kinds_of(rows: &[ReactionRow]) -> Kinds {
    rows.iter().map(|row| row.kind).collect()
}

#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) types: HashMap<String, Type>,
    pub(crate) targets: BTreeMap<Target, TargetRow>,
    pub(super) reactions: HashMap<(User, Target), ReactionRows>,
    deployment: i64,
    cutoffs: HashMap<UserDigest, i64>,
    /// By the index of the change, those that a ban, a lock or a merge refuses.
    pub(super) refusals: HashMap<usize, Refusal>,
    /// The users whose new reactions are hidden.
    pub(super) hidden_users: HashSet<User>,
}

impl Stored {
    /// Passes the barrier, and locks the targets of `changes` and those in `also`.
    pub(crate) async fn lock(
        tx: &mut Session,
        Terms { mode, restrictions: known, origin, .. }: Terms<'_>,
        changes: &[Change],
        also: &[Target],
    ) -> Result<Self> {
        let since_ms = match origin {
            Origin::Requests | Origin::Journal => changes.iter().map(|it| it.unix_ms).min(),
            Origin::Import { since_ms, .. } => Some(since_ms),
            Origin::Job => None,
        };
        let types = changes.iter().map(|it| it.target.type_name()).dedup().unique().collect();
        let keys = keys(changes, also);
        let numbers = match tx.shards() {
            Some(_) => shards::numbers(&keys.names),
            None => numbers(first_serial(), &keys.names),
        };
        let lock = batch::Lock { keys, numbers, types, since_ms: since_ms.unwrap_or(i64::MAX) };
        let (mut stored, mut is_in_mode, mut version) = (Self::default(), false, 0);
        for mut row in batches::lock(tx, &lock, origin == Origin::Requests).await? {
            if row.integer(0)? == tag::SETUP {
                stored.deployment = row.integer(2)?;
                is_in_mode = row.text(1) == mode.ack()
                    && row.text(3).trim_start_matches(FORMAT_MARK) == mode.redis
                    && row.integer(4)? == mode.switches;
            } else if row.integer(0)? == tag::RESTRICTIONS {
                version = row.integer(2)?;
            } else {
                stored.take(row)?;
            }
        }
        if !is_in_mode {
            setup::guard(tx, mode).await?;
            return Err(Error::Conflict("the set-up has changed".into()));
        }
        let mut named = stored.targets.iter_mut().filter(|(target, _)| !target.must_be_created());
        for number in lock.numbers {
            let taken = || Error::Conflict("a new target's number was taken".into());
            let (_, row) = named.next().ok_or_else(taken)?;
            row.is_new = row.id.0 == number;
        }
        stored.types.entry(POST.into()).or_insert_with(Type::post);
        restrictions::catch_up(tx, known, version).await?;
        if origin == Origin::Requests {
            let known = known.read();
            let refusals =
                changes.iter().enumerate().filter_map(|(at, it)| Some((at, known.refusal(it)?)));
            stored.refusals = refusals.collect();
        } else {
            stored.add_hidden(tx, known, changes).await?;
        }
        Ok(stored)
    }

    /// The same without any lock, for a dry run. Targets that would get a row have one here.
    pub(crate) async fn read(
        session: &mut Session,
        known: &KnownRestrictions,
        changes: &[Change],
    ) -> Result<Self> {
        let read = batch::Read { keys: keys(changes, &[]), ..<_>::default() };
        let mut stored = Self::default();
        for row in batches::read(session, &read).await? {
            stored.take(row)?;
        }
        let [version] = counters::read(session, [Counter::Restrictions]).await?;
        restrictions::catch_up(session, known, version).await?;
        stored.add_hidden(session, known, changes).await?;
        let types = types::select(session, &[]).await?;
        stored.types.extend(types.into_iter().map(|it| (it.name.clone(), it)));
        changes
            .iter()
            .filter(|it| !it.target.must_be_created())
            .for_each(|it| stored.assume(&it.target));
        Ok(stored)
    }

    pub(crate) fn assume(&mut self, target: &Target) {
        let row = || TargetRow { id: TargetId(0), counts: <_>::default(), is_new: true };
        self.targets.entry(target.clone()).or_insert_with(row);
    }

    /// Whether the reaction still stands, in the row with this id.
    pub(crate) fn has_row(&self, reaction: &Reaction, id: i64, is_hidden: bool) -> bool {
        let Reaction { user, target, kind, .. } = reaction;
        let rows = self.reactions.get(&(user.clone(), target.clone()));
        rows.into_iter()
            .flatten()
            .any(|it| (it.id, it.kind, it.is_hidden) == (id, *kind, is_hidden))
    }

    pub(super) fn counts(&self) -> CountsByTarget {
        self.targets.iter().map(|(target, row)| (target.clone(), row.counts.clone())).collect()
    }

    /// When the user's erasure began, if that was lately.
    pub(super) fn cutoff_ms(&self, user: &User) -> Option<i64> {
        let cutoffs = Some(&self.cutoffs).filter(|all| !all.is_empty())?;
        cutoffs.get(&UserDigest::new(self.deployment, &user.escaped())).copied()
    }

    /// Only a user who is under a ban has hidden rows.
    async fn add_hidden(
        &mut self,
        session: &mut Session,
        known: &KnownRestrictions,
        changes: &[Change],
    ) -> Result<()> {
        let mut banned = BTreeMap::new();
        for Change { user, target, .. } in changes {
            let sanction = known.read().sanction(user);
            self.hidden_users.extend((sanction == Sanction::Ban).then(|| user.clone()));
            let row = self.targets.get(target).filter(|_| sanction != Sanction::None);
            banned.extend(row.map(|row| ((row.id, user), target)));
        }
        for mut row in hidden::select(session, &banned.keys().copied().collect_vec()).await? {
            let Some(((user, number), kind)) = reactions::read(&mut row)? else { continue };
            let Some(&target) = banned.get(&(number, &user)) else { continue };
            let (id, unix_ms) = (row.integer(3)?, row.integer(4)?);
            let rows = self.reactions.entry((user, target.clone())).or_default();
            // Two queries may have found it.
            rows.retain(|it| !(it.is_hidden && it.id == id));
            rows.push(ReactionRow { kind, id, unix_ms, is_hidden: true });
        }
        Ok(())
    }

    fn take(&mut self, mut row: Row) -> Result<()> {
        match row.integer(0)? {
            tag::TYPE => {
                let found = types::parse(&row.text(1), &row.text(5));
                self.types.extend(found.map(|it| (it.name.clone(), it)));
            }
            tag::ERASURE => _ = self.cutoffs.insert(UserDigest(row.text(1)), row.integer(2)?),
            tag::COUNTS => self.targets.extend([targets::parse(&mut row)?]),
            tag::PAIR => {
                let target = targets::parse(&mut row)?.0;
                // No host could have written a row that lacks either.
                if let (Some(user), Some(kind)) = (row.any_user(3), row.kind(4)?) {
                    // Another program may have left any time there, which then counts as long ago.
                    let (id, unix_ms) = (row.integer(6)?, row.integer(7).unwrap_or_default());
                    let rows = self.reactions.entry((user, target)).or_default();
                    rows.push(ReactionRow { kind, id, unix_ms, is_hidden: false });
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// For each name, the number that it gets if it is new: a serial number, and a byte of the name's digest.
pub(super) fn numbers(first_serial: i64, names: &[&str]) -> Vec<i64> {
    let number = |(serial, name): (i64, &&str)| {
        -serial << 8 | i64::from(Target::Named((*name).into()).last_byte())
    };
    (first_serial..).zip(names).map(number).collect()
}

fn keys<'a>(changes: &'a [Change], also: &'a [Target]) -> Keys<'a> {
    let mut keys = Keys::default();
    changes.iter().for_each(|change| keys.add_pair(&change.user, &change.target));
    changes.iter().map(|it| &it.target).dedup().chain(also).for_each(|it| keys.add_target(it));
    keys.sorted()
}
