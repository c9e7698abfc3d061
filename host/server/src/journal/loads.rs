//! Reads from the database what the like script lacks of its users, for many users at once.

use std::sync::Arc;

use itertools::Itertools;
use thumbup_store::{Table, TargetId};

use super::requests::{Answers, Holder};
use crate::batcher::Batcher;
use crate::error::Result;
use crate::load_limiter::{Demand, LimitedStore};

const MAX_USERS_PER_LOAD: usize = 900;
/// A user with more rows than this is not loaded whole.
const MAX_WHOLE: usize = 256;

pub(super) struct Question {
    pub(super) holder: Holder,
    pub(super) targets: Vec<TargetId>,
    /// Whether to try for all that the user has.
    pub(super) whole: bool,
}

pub(super) fn batcher(loads: Arc<LimitedStore>) -> Batcher<Question, Answers> {
    Batcher::spawn(MAX_USERS_PER_LOAD, move |questions| answer(loads.clone(), questions))
}

async fn answer(loads: Arc<LimitedStore>, questions: Vec<Question>) -> Result<Vec<Answers>> {
    let store = loads.acquire(Demand::Hot).await?;
    let users = |table| {
        let holders = questions.iter().filter(|it| it.whole && it.holder.table == table);
        holders.map(|it| it.holder.user.clone()).collect()
    };
    let likes = store.all_of(Table::Likes, users(Table::Likes), MAX_WHOLE).await?;
    let others = store.all_of(Table::Reactions, users(Table::Reactions), MAX_WHOLE).await?;
    let whole = |Question { holder, whole, .. }: &Question| {
        let all = if holder.table == Table::Likes { &likes } else { &others };
        all.get(&holder.user).filter(|_| *whole)
    };
    let rest = questions.iter().filter(|question| whole(question).is_none());
    let pairs =
        rest.flat_map(|it| it.targets.iter().map(|&id| (it.holder.user.clone(), id))).collect_vec();
    let rows = store.kinds(&pairs).await?;

    let answers = questions.iter().map(|question| match whole(question) {
        Some(all) => Answers { kinds: all.clone(), whole: true },
        None => {
            let kinds = |&id| {
                (id, rows.get(&(question.holder.user.clone(), id)).copied().unwrap_or_default())
            };
            Answers { kinds: question.targets.iter().map(kinds).collect(), whole: false }
        }
    });
    Ok(answers.collect())
}
