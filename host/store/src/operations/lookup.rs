//! Which of some users have reacted to some targets.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::batch::Cross;
use crate::error::Result;
use crate::model::{Reaction, Table};
use crate::names::{Target, User};
use crate::row::Sql;
use crate::store::{MAX_LIST, Store};
use crate::tables::{reactions, targets};

impl Store {
    /// In the order of `asked`, and for each the newest first.
    pub async fn look_up(&self, asked: &[Target], users: &[User]) -> Result<Vec<Reaction>> {
        let session = &mut self.reader_of(asked).await?;
        session.expect_many_rows();
        let (stored, wanted) = (targets::read(session, asked).await?, HashSet::from_iter(users));
        // A row costs about as much as a lookup, so a target with few is read whole.
        let (small, large): (Vec<_>, Vec<_>) = stored.values().partition(|row| {
            let counts = row.counts.kinds().iter().map(|kind| row.counts.get(kind));
            counts.fold(0, i64::saturating_add) <= wanted.len() as i64 / 2
        });
        let [small, large] = [small, large].map(|all| all.iter().map(|it| it.id).collect_vec());
        let mut script = Vec::new();
        let by_table = asked
            .first()
            .map(|first| wanted.iter().copied().into_group_map_by(|it| Table::of(it, first)));
        for (table, users) in by_table.into_iter().flatten() {
            let (target, (kind, time)) =
                (table.target_column(), reactions::kind_and_time(session, table));
            let (name, ids) = (table.name(), small.iter().join(","));
            let whole = format!(
                "SELECT userId, {target}, {kind}, {time} FROM {name} r WHERE {target} IN ({ids})"
            );
            script.extend((!small.is_empty()).then(|| Sql::plain(whole)));
            let cross =
                |users| (session.dialect().batches.cross)(&Cross { table, targets: &large, users });
            script.extend(users.chunks(MAX_LIST).filter(|_| !large.is_empty()).map(cross));
        }
        let ranks = asked.iter().unique().enumerate();
        let ranks: HashMap<_, _> =
            ranks.filter_map(|(rank, it)| Some((stored.get(it)?.id, (rank, it)))).collect();
        let mut found = Vec::new();
        for sql in script {
            for mut row in session.run_all(vec![sql]).await? {
                let Some(((user, id), kind)) = reactions::read(&mut row)? else { continue };
                if let Some(&(rank, target)) = ranks.get(&id).filter(|_| wanted.contains(&user)) {
                    let unix_ms = row.integer(3).unwrap_or_default();
                    found.push((rank, Reaction { user, target: target.clone(), kind, unix_ms }));
                }
            }
        }
        found.sort_unstable_by(|(a, x), (b, y)| {
            (a, y.unix_ms, &x.user, x.kind).cmp(&(b, x.unix_ms, &y.user, y.kind))
        });
        Ok(found.into_iter().map(|(_, reaction)| reaction).collect())
    }
}
