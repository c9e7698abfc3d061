//! The one read: targets' counts and users' reactions, for many requests in one round trip.
//!
//! Most users have few reactions, so one range of an index answers a whole feed. Those who have many
//! are remembered, and looked up pair by pair.
//!
//! A cached count may lack the reader's own change. So each of a user's rows comes with its target's
//! counts, from the same snapshot. A reaction that was taken back has no row, and leaves a mark instead.
//! A user with such a mark gets the counts of every target, in a second round trip.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::batch::{Mask, Read, distinct, tag};
use crate::error::Result;
use crate::ids::UserId;
use crate::kinds::{Counts, Kinds};
use crate::model::{Presence, Table};
use crate::names::{Target, User};
use crate::row::Row;
use crate::store::{MAX_LIST, Store};
use crate::tables::{batches, targets};

/// A longer range costs more than the pairs of a usual feed.
const MAX_USUAL_ROWS: usize = 24;
/// [`Extent::Whole`] reads no more of one table.
pub const MAX_WHOLE: usize = 256;
const MAX_RANGE_ROWS: usize = 4_096;

#[derive(Default)]
pub struct Question {
    /// Whose counts are wanted.
    pub counted: Vec<Target>,
    pub about: Option<About>,
}

/// Asks what a user has given to some targets.
pub struct About {
    pub user: User,
    pub targets: Vec<Target>,
    pub extent: Extent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// With the counts of the targets that the user has changed, if a cache could lack that.
    Usual,
    /// With the counts of every target.
    Counted,
    /// With all that the user has given to other targets, unless that is too much.
    Whole,
}

#[derive(Default)]
pub struct Answer {
    /// One for each of [`Question::counted`].
    pub counts: Vec<Presence<Counts>>,
    /// The user has given nothing to a target that is not here.
    pub own: HashMap<Target, Own>,
    /// Whether that holds of targets that were not asked about, too.
    pub is_whole: bool,
}

#[derive(Clone, Default)]
pub struct Own {
    pub kinds: Kinds,
    /// They agree with the kinds. `None` for a post that does not exist.
    pub counts: Option<Counts>,
}

impl Question {
    pub fn targets(&self) -> impl Iterator<Item = &Target> + Clone {
        self.counted.iter().chain(self.about.as_ref().map_or(&[][..], |about| &about.targets))
    }
}

impl About {
    fn tables(&self) -> impl Iterator<Item = Table> {
        [Table::Likes, Table::Reactions].into_iter().filter(|&table| match self.extent {
            Extent::Whole => table == Table::Reactions || self.user.number().is_some(),
            _ => self.targets.iter().any(|target| Table::of(&self.user, target) == table),
        })
    }

    fn digest(&self, table: Table) -> u64 {
        self.user.digest() as u64 ^ (table as u64) ^ (self.extent as u64) << 1
    }

    fn most_rows(&self) -> usize {
        if self.extent == Extent::Whole { MAX_WHOLE } else { MAX_USUAL_ROWS }
    }
}

/// How a question's user is looked up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    Range,
    Pairs,
    CountedPairs,
}

impl Store {
    /// In the order asked.
    pub async fn read(&self, questions: &[Question]) -> Result<Vec<Answer>> {
        self.while_reached(questions.iter().flat_map(Question::targets), self.answers(questions))
            .await
    }

    async fn answers(&self, questions: &[Question]) -> Result<Vec<Answer>> {
        let session = &mut self.reader().await?;
        let mut answers = questions.iter().map(|_| Answer::default()).collect_vec();
        let mut open =
            (0..).zip(questions).map(|(index, it)| (index, self.strategy(it))).collect_vec();
        while !open.is_empty() {
            let read =
                statement(open.iter().map(|&(index, strategy)| (&questions[index], strategy)));
            let found = Found::new(batches::read(session, &read).await?, &read)?;
            open.retain_mut(|(index, strategy)| {
                let answer = self.answer(&questions[*index], *strategy, &found);
                answer
                    .map(|answer| answers[*index] = answer)
                    .map_err(|next| *strategy = next)
                    .is_err()
            });
        }
        Ok(answers)
    }

    /// In the order asked.
    pub async fn counts(&self, targets: &[Target]) -> Result<Vec<Presence<Counts>>> {
        Ok(self.read(&[Question { counted: targets.into(), about: None }]).await?.remove(0).counts)
    }

    fn strategy(&self, question: &Question) -> Strategy {
        match &question.about {
            // A user's range, and their marks, would have to be looked for on every shard.
            Some(about) if about.extent == Extent::Counted || self.is_sharded() => {
                Strategy::CountedPairs
            }
            Some(about)
                if about.tables().any(|table| self.heavy_users.has(about.digest(table))) =>
            {
                Strategy::Pairs
            }
            _ => Strategy::Range,
        }
    }

    /// Or else the strategy with which to ask again.
    fn answer(
        &self,
        question: &Question,
        strategy: Strategy,
        found: &Found,
    ) -> Result<Answer, Strategy> {
        let counts = question.counted.iter().map(|target| found.counts_of(target)).collect();
        let Some(about @ About { user, targets, extent }) = &question.about else {
            return Ok(Answer { counts, ..Answer::default() });
        };
        if strategy != Strategy::CountedPairs && found.removers.contains(&user.digest()) {
            return Err(Strategy::CountedPairs);
        }
        let rows = found.users.get(user);
        if strategy == Strategy::Range {
            let ranged = |table| rows.map_or(0, |rows| rows.in_range[table as usize]);
            let long = about.tables().filter(|&table| ranged(table) > about.most_rows());
            long.for_each(|table| self.heavy_users.add(about.digest(table)));
            if about.tables().any(|table| found.is_cut(user, table)) {
                return Err(if *extent == Extent::Whole {
                    self.strategy(question)
                } else {
                    Strategy::Pairs
                });
            }
        }
        let is_whole = *extent == Extent::Whole
            && strategy == Strategy::Range
            && self.strategy(question) == strategy;
        let own = |target: &Target| {
            let counted = || Own { kinds: Kinds::NONE, counts: found.counts_of(target).live() };
            let own = rows.and_then(|rows| rows.own.get(target)).cloned();
            Some((
                target.clone(),
                own.or_else(|| (strategy == Strategy::CountedPairs).then(counted))?,
            ))
        };
        let own = match rows.filter(|_| is_whole) {
            Some(rows) => rows.own.clone(),
            None => targets.iter().filter_map(own).collect(),
        };
        Ok(Answer { counts, own, is_whole })
    }
}

fn statement<'a>(questions: impl Iterator<Item = (&'a Question, Strategy)>) -> Read<'a> {
    let mut read = Read::default();
    let (mut limit, mut longest) = (0, 0);
    for (Question { counted, about }, strategy) in questions {
        counted.iter().for_each(|target| read.keys.add_target(target));
        let Some(about @ About { user, targets, extent }) = about else { continue };
        match strategy {
            Strategy::Range => {
                let mask = if *extent == Extent::Whole { Mask::ALL } else { Mask::of(targets) };
                for table in about.tables() {
                    match user.number().filter(|_| table == Table::Likes) {
                        Some(id) => read.likers.push((id.get(), mask)),
                        None => read.reactors.push((user, mask)),
                    }
                }
                (limit, longest) = (limit + about.most_rows(), longest.max(about.most_rows()));
            }
            _ => targets.iter().for_each(|target| read.keys.add_pair(user, target)),
        }
        match strategy {
            Strategy::CountedPairs => {
                targets.iter().for_each(|target| read.keys.add_target(target))
            }
            _ => read.removers.extend((*extent == Extent::Usual).then(|| user.digest())),
        }
    }
    // There, numbers sort as text.
    let (likers, reactors) =
        (ranges(read.likers, |&id| id), ranges(read.reactors, |user| user.to_string()));
    let (keys, limit) = (read.keys.sorted(), (limit + longest).min(MAX_RANGE_ROWS));
    Read { keys, likers, reactors, limit, removers: distinct(read.removers) }
}

/// Each user once, in order. Those past one list wait for the next round trip.
fn ranges<U: PartialEq, K: Ord>(all: Vec<(U, Mask)>, key: impl Fn(&U) -> K) -> Vec<(U, Mask)> {
    let sorted = all.into_iter().sorted_by_cached_key(|it| key(&it.0));
    let merged = sorted.coalesce(|first, next| match first.0 == next.0 {
        true => Ok((first.0, first.1.union(next.1))),
        false => Err((first, next)),
    });
    merged.take(MAX_LIST).collect()
}

#[derive(Default)]
struct UserRows {
    own: HashMap<Target, Own>,
    /// How many rows the range of each table had.
    in_range: [usize; 2],
}

/// What one snapshot holds.
#[derive(Default)]
struct Found {
    counts: HashMap<Target, Presence<Counts>>,
    users: HashMap<User, UserRows>,
    removers: HashSet<i64>,
    /// For each table, the users whose ranges were read to their ends.
    complete: [HashSet<User>; 2],
}

impl Found {
    fn new(rows: Vec<Row>, read: &Read) -> Result<Self> {
        let (mut found, mut ranged) = (Self::default(), [0; 2]);
        found.counts.reserve(rows.len());
        for mut row in rows {
            let (tag, exists) = (row.integer(0)?, !row.is_null(5));
            if tag == tag::REMOVAL {
                found.removers.insert(row.integer(2)?);
                continue;
            }
            let (target, stored) = targets::parse(&mut row)?;
            let counts = stored.counts.at_least(Kinds::NONE);
            match tag {
                tag::COUNTS => _ = found.counts.insert(target, Presence::Live(counts)),
                tag::DELETED => _ = found.counts.entry(target).or_insert(Presence::Deleted),
                _ => {
                    let table = [tag::LIKE, tag::REACTION].iter().position(|&it| it == tag);
                    table.iter().for_each(|&table| ranged[table] += 1);
                    let Some(user) = row.any_user(3) else { continue };
                    let rows = found.users.entry(user).or_default();
                    table.iter().for_each(|&table| rows.in_range[table] += 1);
                    // The rows of a deleted target wait to be purged.
                    if exists || target.must_be_created() {
                        let own = rows.own.entry(target).or_default();
                        own.kinds.extend(row.kind(4)?);
                        own.counts = exists.then_some(counts);
                    }
                }
            }
        }
        let likers = read.likers.iter().filter_map(|it| UserId::new(it.0)).map(User::from);
        let asked = [likers.collect_vec(), read.reactors.iter().map(|it| it.0.clone()).collect()];
        for (table, mut users) in asked.into_iter().enumerate() {
            if ranged[table] == read.limit {
                let has_rows =
                    |user: &User| found.users.get(user).is_some_and(|it| it.in_range[table] > 0);
                users.truncate(users.iter().rposition(has_rows).unwrap_or(0));
            }
            found.complete[table] = users.into_iter().collect();
        }
        Ok(found)
    }

    fn counts_of(&self, target: &Target) -> Presence<Counts> {
        let unwritten = || match target.must_be_created() {
            true => Presence::Absent,
            false => Presence::Live(Counts::default()),
        };
        self.counts.get(target).cloned().unwrap_or_else(unwritten)
    }

    fn is_cut(&self, user: &User, table: Table) -> bool {
        !self.complete[table as usize].contains(user)
    }
}
