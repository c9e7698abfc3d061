//! What a batch of changes does, decided from what is stored.

use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;
use smallvec::SmallVec;

use super::stored::{ReactionRow, Stored, kinds_of};
use super::terms::Origin;
use crate::error::{Error, Refusal};
use crate::kinds::{Action, Kind, Kinds};
use crate::model::Change;
use crate::names::{Target, User};
use crate::tables::targets::CountsByTarget;

#[derive(Clone)]
pub(crate) enum Outcome {
    /// What the user had before the change, and after it.
    Done(Kinds, Kinds),
    NoSuchTarget,
    /// Its user has been erased since it was made.
    Erased,
    /// The database does not accept this change. The others are not affected.
    Refused(Error),
}

pub(crate) struct Applied {
    /// One for each change.
    pub(crate) outcomes: Vec<Outcome>,
    /// Of every target that exists.
    pub(crate) counts: CountsByTarget,
    pub(crate) users_to_reload: Vec<User>,
}

/// All that a batch does to one user and target. It is stored whole or not at all.
pub(super) struct Edit<'a> {
    pub(super) user: &'a User,
    pub(super) target: &'a Target,
    pub(super) rows: &'a [ReactionRow],
    pub(super) after: Kinds,
    /// The kinds that a step has added, and whether such go into the hidden table.
    given: Kinds,
    pub(super) hides: bool,
    /// The kinds whose rows give way to later ones.
    renewed: Kinds,
    /// The indices of its changes, each with whether it added its kind.
    pub(super) steps: SmallVec<[(usize, bool); 1]>,
}

impl Edit<'_> {
    pub(super) fn before(&self) -> Kinds {
        kinds_of(self.rows)
    }

    /// A kind that is taken and given again keeps its row, unless that is in the wrong table.
    pub(super) fn keeps(&self, row: &ReactionRow) -> bool {
        self.after.without(self.renewed).has(row.kind)
            && (row.is_hidden == self.hides || !self.given.has(row.kind))
    }

    /// The kinds that get a new row.
    pub(super) fn added(&self) -> Kinds {
        self.after.without(self.rows.iter().filter(|it| self.keeps(it)).map(|it| it.kind).collect())
    }

    /// The kinds that count, before it and after it.
    pub(super) fn counted(&self) -> (Kinds, Kinds) {
        let shown = || self.rows.iter().filter(|row| !row.is_hidden);
        let kept = shown().filter(|row| self.keeps(row)).map(|row| row.kind);
        let added = self.added().iter().filter(|_| !self.hides);
        (shown().map(|row| row.kind).collect(), kept.chain(added).collect())
    }

    /// The index of the last change so far that added this kind.
    pub(super) fn adder(&self, kind: Kind, changes: &[Change]) -> Option<usize> {
        self.steps
            .iter()
            .rfind(|&&(index, adds)| adds && changes[index].kind == kind)
            .map(|it| it.0)
    }

    /// Whether the user's reaction of this kind is older than the change. A stored one of the same time is,
    /// since a row of a table may have been changed in place.
    fn is_outdated(&self, kind: Kind, by: &Change, changes: &[Change]) -> bool {
        match self.adder(kind, changes) {
            Some(index) => changes[index].unix_ms < by.unix_ms,
            None => self.rows.iter().any(|row| row.kind == kind && row.unix_ms <= by.unix_ms),
        }
    }
}

pub(crate) struct Plan<'a> {
    /// One for each change.
    pub(crate) outcomes: Vec<Outcome>,
    /// Those that change anything, in the order of their first changes.
    pub(super) edits: Vec<Edit<'a>>,
    /// Users whose change is stored otherwise than it was made, since its type has become exclusive
    /// or they have been banned.
    pub(super) users_to_reload: Vec<User>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(origin: Origin, changes: &'a [Change], stored: &'a Stored) -> Self {
        let types = stored
            .types
            .iter()
            .map(|(name, it)| (&**name, (it.all_kinds(), it.definition.exclusive)));
        let types: HashMap<_, _> = types.collect();
        let mut edits = HashMap::<_, Edit>::with_capacity(changes.len());
        let mut users_to_reload = Vec::new();
        let outcomes = changes.iter().enumerate().map(|(index, change)| {
            let Change { user, target, kind, .. } = change;
            let is_import = matches!(origin, Origin::Import { .. });
            if stored.cutoff_ms(user).is_some_and(|cutoff| is_import || change.unix_ms <= cutoff) {
                return Outcome::Erased;
            }
            if let Some(&refusal) = stored.refusals.get(&index) {
                return Outcome::Refused(refusal.into());
            }
            // The stored type may be newer than the one that the change was made under.
            let action = match types.get(target.type_name()).filter(|(all, _)| all.has(*kind)) {
                _ if change.action == Action::Off => Action::Off,
                Some((_, true)) => Action::Only,
                Some(_) => change.action,
                None => {
                    let cause = format!("kind {} of {}", kind.place(), target.type_name());
                    return Outcome::Refused(Error::Refused(Refusal::Undeclared, cause.into()));
                }
            };
            if !stored.targets.contains_key(target) {
                return Outcome::NoSuchTarget;
            }
            let hides = stored.hidden_users.contains(user);
            let is_altered = action != change.action || hides;
            users_to_reload.extend((is_altered && !is_import).then(|| user.clone()));
            let edit = edits.entry((user, target)).or_insert_with(|| {
                let rows = stored.reactions.get(&(user.clone(), target.clone()));
                let rows = rows.map_or(&[][..], |rows| rows);
                let (after, given, renewed) = (kinds_of(rows), Kinds::NONE, Kinds::NONE);
                Edit { user, target, rows, after, given, hides, renewed, steps: SmallVec::new() }
            });
            let before = edit.after;
            let mut undone = before.without(before.after(action, *kind)).iter();
            let may_undo = |old| match origin {
                Origin::Import { undated_ms, .. } => {
                    change.unix_ms != undated_ms && edit.is_outdated(old, change, changes)
                }
                Origin::Job => action == Action::Off || edit.is_outdated(old, change, changes),
                Origin::Requests | Origin::Journal => true,
            };
            if undone.all(may_undo) {
                edit.after = before.after(action, *kind);
            }
            // The later time wins too, or the next merge could undo it with an earlier reaction.
            let renews = origin == Origin::Job
                && action == Action::Only
                && before.has(*kind)
                && edit.rows.iter().any(|row| row.kind == *kind && row.unix_ms < change.unix_ms);
            edit.renewed.extend(renews.then_some(*kind));
            let adds = renews || edit.after.without(before) != Kinds::NONE;
            edit.given.extend(adds.then_some(*kind));
            edit.steps.push((index, adds));
            Outcome::Done(before, edit.after)
        });
        let outcomes = outcomes.collect();
        let edits = edits.into_values().filter(|edit| {
            edit.after != edit.before() || !edit.rows.iter().all(|it| edit.keeps(it))
        });
        let edits = edits.sorted_unstable_by_key(|edit| edit.steps[0].0).collect();
        Self { outcomes, edits, users_to_reload }
    }
}
