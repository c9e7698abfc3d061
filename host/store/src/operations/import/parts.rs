//! Finds the rows of an insert that the database refuses, by bisecting under savepoints.

use crate::connection::Session;
use crate::error::{Error, Result};

/// Hands out the parts of a list to insert: first all of it, and then the halves of any part that the
/// database refuses, down to the rows at fault.
pub(super) struct Parts<'a, T> {
    left: Vec<&'a [T]>,
    pub(super) refused: Vec<(&'a T, Error)>,
}

impl<'a, T> Parts<'a, T> {
    pub(super) fn new(parts: impl DoubleEndedIterator<Item = &'a [T]>) -> Self {
        Self { left: parts.rev().collect(), refused: Vec::new() }
    }

    /// Each must be followed by [`Self::settle`].
    pub(super) async fn next(&mut self, tx: &mut Session) -> Result<Option<&'a [T]>> {
        if !self.left.is_empty() {
            tx.execute("SAVEPOINT part").await?;
        }
        Ok(self.left.pop())
    }

    pub(super) async fn settle(
        &mut self,
        tx: &mut Session,
        part: &'a [T],
        outcome: Result<()>,
    ) -> Result<()> {
        match outcome.and(tx.settle().await) {
            Err(error @ Error::Refused(..)) => {
                tx.execute("ROLLBACK TO SAVEPOINT part").await?;
                if let [row] = part {
                    self.refused.push((row, error));
                } else {
                    let (first, second) = part.split_at(part.len() / 2);
                    self.left.extend([second, first]);
                }
            }
            other => other?,
        }
        tx.defer("RELEASE SAVEPOINT part", Vec::new()).await
    }
}
