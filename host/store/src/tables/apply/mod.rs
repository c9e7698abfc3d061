//! The one function that changes reactions and their counts: it locks, plans and writes.

pub(crate) mod blind;
mod plan;
mod stored;
mod terms;
mod write;

use self::plan::Edit;
pub(crate) use self::plan::{Applied, Outcome, Plan};
pub(crate) use self::stored::Stored;
use self::stored::kinds_of;
pub(crate) use self::terms::{Attempt, Origin, Terms};
use self::write::Writer;
use crate::connection::Session;
use crate::error::{Error, Fault, Result};
use crate::kinds::Kinds;
use crate::model::Change;
use crate::names::Target;

use crate::store::{Store, retry};
use crate::tables::setup::Mode;

/// SQLite keeps a copy in memory of each page that changes under a savepoint.
const MAX_PER_SAVEPOINT: usize = 2_000;

impl Store {
    pub(crate) fn terms<'a>(
        &'a self,
        mode: &'a Mode,
        origin: Origin,
        attempt: Attempt,
    ) -> Terms<'a> {
        Terms { mode, restrictions: &self.restrictions, origin, attempt }
    }
}

/// Runs a transaction that applies changes. Only a second try pays for savepoints.
pub(crate) async fn with_attempts<T, F>(transaction: impl Fn(Attempt) -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    match transaction(Attempt::Whole).await {
        Err(Error::Refused(..) | Error::Conflict(_) | Error::Lasting(Fault::ReadOnly, _)) => {
            retry(|| transaction(Attempt::Bisecting)).await
        }
        outcome => outcome,
    }
}

/// Applies changes in order, and moves each count by the rows really added or removed.
///
/// The targets are locked, so what is read here stays true until the commit. Should another program
/// get in between, the transaction is a conflict. The targets in `also` are locked and counted too.
pub(crate) async fn changes(
    tx: &mut Session,
    terms: Terms<'_>,
    changes: &[Change],
    also: &[Target],
) -> Result<Applied> {
    let stored = Stored::lock(tx, terms, changes, also).await?;
    to_locked(tx, terms, changes, &stored).await
}

/// The same once it is all locked. `changes` may be fewer than it was locked for.
pub(crate) async fn to_locked(
    tx: &mut Session,
    Terms { restrictions, origin, attempt, .. }: Terms<'_>,
    changes: &[Change],
    stored: &Stored,
) -> Result<Applied> {
    let Plan { mut outcomes, edits, users_to_reload } = Plan::new(origin, changes, stored);
    let mut writer = Writer { origin, changes, stored, counts: stored.counts() };

    let mut left = &edits[..];
    if attempt == Attempt::Bisecting {
        for (edit, error) in
            write_what_is_accepted(tx, &mut writer, std::mem::take(&mut left)).await?
        {
            let (before, first) = (edit.before(), &changes[edit.steps[0].0..][..1]);
            let now = Stored::read(tx, restrictions, first).await?.reactions.into_values().next();
            if now.map_or(Kinds::NONE, |rows| kinds_of(&rows)) != before {
                return Err(Error::Conflict("another program changed a reaction".into()));
            }
            for &(index, _) in &edit.steps {
                let is_stored = before.after(changes[index].action, changes[index].kind) == before;
                outcomes[index] = if is_stored {
                    Outcome::Done(before, before)
                } else {
                    Outcome::Refused(error.clone())
                };
            }
        }
    }
    let new = writer.write(tx, left, true).await?;
    writer.counts.extend(new);
    let counts = writer.counts.into_iter().map(|(target, it)| (target, it.at_least(Kinds::NONE)));
    Ok(Applied { outcomes, counts: counts.collect(), users_to_reload })
}

/// Writes many at once. If the database refuses that, tries each half, down to the edits at fault.
async fn write_what_is_accepted<'a, 'b>(
    tx: &mut Session,
    writer: &mut Writer<'a>,
    edits: &'b [Edit<'a>],
) -> Result<Vec<(&'b Edit<'a>, Error)>> {
    let (mut parts, mut refused) =
        (Vec::from_iter(edits.chunks(MAX_PER_SAVEPOINT).rev()), Vec::new());
    // A refusal of anything earlier must not be taken for an edit's.
    tx.settle().await?;
    while let Some(part) = parts.pop() {
        tx.defer("SAVEPOINT part", Vec::new()).await?;
        let counts = writer.write(tx, part, false).await?;
        match tx.settle().await {
            Err(error @ Error::Refused(..)) => {
                tx.execute("ROLLBACK TO SAVEPOINT part").await?;
                if let [edit] = part {
                    refused.push((edit, error));
                } else {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
            }
            written => writer.counts.extend(written.map(|()| counts)?),
        }
        tx.defer("RELEASE SAVEPOINT part", Vec::new()).await?;
    }
    Ok(refused)
}
