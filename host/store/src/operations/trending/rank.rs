//! From a window's summaries to its leading targets.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use itertools::{Itertools, chain};

use super::rivals::{self, Rivals};
use super::summary::{Bounds, Summary};
use crate::buckets::{Bucket, SKEW_SECONDS};
use crate::connection::Session;
use crate::error::Result;
use crate::kinds::Kinds;
use crate::model::now_unix_ms;
use crate::names::{Target, TargetId};
use crate::operations::like_pages;
use crate::store::Store;
use crate::tables::counters::{self, Counter};
use crate::tables::targets;

pub const MAX_TRENDING: usize = 100;
/// So many rows of one target are cheap to count.
const RECOUNT: i64 = 1_000;
/// A count stops here, should a target have far more rows than its summaries say.
const MAX_COUNTED: i64 = 20 * RECOUNT;
/// A log that has waited longer makes a ranking late.
const MAX_LAG_SECONDS: i64 = 4;
/// So does counting its rivals for longer than this, since other rankings wait meanwhile.
const MAX_COUNTING: Duration = Duration::from_secs(5);

pub struct Trending {
    /// The highest count first.
    pub leaders: Vec<(Target, i64)>,
    /// Whether there are reactions that should have been folded by now, or rivals left uncounted.
    pub is_late: bool,
}

/// What the summaries say of a target. `most` leaves out the slack, which all targets share.
#[derive(Clone, Copy, Default)]
struct Sums {
    /// In the first bucket, which reaches back beyond the window.
    first: Bounds,
    rest: Bounds,
}

impl Store {
    /// The targets with the most standing reactions of these kinds from the last `window` seconds.
    pub async fn trending(&self, type_name: &str, kinds: Kinds, window: i64) -> Result<Trending> {
        let (session, now) = (&mut self.reader_of_all().await?, now_unix_ms() / 1_000);
        let oldest = ["thumbup_pending", "thumbup_trend_log"].map(|table| {
            format!("COALESCE((SELECT logged FROM {table} ORDER BY id LIMIT 1), {now})")
        });
        let oldest = session.rows(&format!("SELECT {}", oldest.join(", "))).await?.remove(0);
        let oldest = oldest.integer(0)?.min(oldest.integer(1)?);
        let mut is_late = now - oldest > MAX_LAG_SECONDS
            || counters::read(session, [Counter::Backfill]).await? > [0];

        let (first, span) = (Bucket::first_of(window, now), now - window..now + SKEW_SECONDS);
        let (sums, slack) = add_up(session, (type_name, kinds), first, span.end).await?;
        let share = |count: i64| count * (first.end() - span.start) / first.width;
        let top = |score: &dyn Fn(&Sums) -> i64| {
            sums.iter().k_largest_by_key(MAX_TRENDING, |&(id, it)| (score(it), *id)).collect_vec()
        };
        let sure = top(&|it| it.rest.least + share(it.first.least));
        let possible = top(&|it| it.rest.most + it.first.most);
        // A burst just before the window can fill both of those.
        let inside = top(&|it| it.rest.least);
        let finalists = chain!(sure, possible, inside).unique_by(|(id, _)| *id).collect_vec();

        let (mut counts, mut uncounted) = (HashMap::new(), Vec::new());
        for (&id, Sums { first: edge, rest }) in finalists {
            if edge.least + rest.least <= RECOUNT {
                uncounted.push((id, span.clone()));
            } else if edge.least <= RECOUNT {
                counts.insert(id, rest.least);
                uncounted.push((id, span.start..first.end()));
            } else {
                counts.insert(id, rest.least + share(edge.least));
            }
        }
        for (id, rows) in count_rows(session, kinds, &uncounted).await? {
            *counts.entry(id).or_default() += rows;
        }
        let mut leaders = Leaders::default();
        leaders.admit(session, counts).await?;

        // A target that is in no summary can have as much as the slack.
        let doubt = (2 * leaders.last_count()).max(1);
        let mut rivals = if slack >= doubt {
            Rivals::all_of(type_name)
        } else {
            let open = sums.iter().filter(|(_, it)| it.first.most + it.rest.most + slack >= doubt);
            Rivals::Known(open.map(|(&id, _)| id).collect())
        };
        let (listed, start) =
            (leaders.0.iter().map(|it| it.2).collect::<HashSet<_>>(), Instant::now());
        while !is_late {
            let mut ids = rivals.next_page(session).await?;
            if ids.is_empty() {
                break;
            }
            ids.retain(|id| !listed.contains(id));
            if !ids.is_empty() {
                let counts = rivals::count(session, &ids, kinds, &span).await?;
                leaders.admit(session, counts).await?;
            }
            is_late = start.elapsed() > MAX_COUNTING;
        }
        let leaders = leaders.0.into_iter().map(|(Reverse(count), target, _)| (target, count));
        Ok(Trending { leaders: leaders.collect(), is_late })
    }
}

/// The best so far, in order.
#[derive(Default)]
struct Leaders(Vec<(Reverse<i64>, Target, TargetId)>);

impl Leaders {
    /// 0 while there is room.
    fn last_count(&self) -> i64 {
        self.0.get(MAX_TRENDING - 1).map_or(0, |(Reverse(count), ..)| *count)
    }

    /// Passes over targets that have been deleted.
    async fn admit(&mut self, session: &mut Session, counts: HashMap<TargetId, i64>) -> Result<()> {
        let better = counts.keys().copied().filter(|id| counts[id] > self.last_count()).collect();
        let live = targets::by_number(session, better).await?;
        self.0.extend(live.into_iter().map(|(id, target)| (Reverse(counts[&id]), target, id)));
        self.0.sort();
        self.0.truncate(MAX_TRENDING);
        Ok(())
    }
}

/// Also gives the sum of the summaries' slack.
async fn add_up(
    session: &mut Session,
    (type_name, kinds): (&str, Kinds),
    first: Bucket,
    end: i64,
) -> Result<(HashMap<TargetId, Sums>, i64)> {
    let (mut sums, mut total_slack) = (HashMap::<TargetId, Sums>::new(), 0);
    // On shards, a bucket has up to 256 rows.
    session.expect_many_rows();
    for kind in kinds.iter() {
        let sql = format!(
            "SELECT start, summary FROM thumbup_trend \
             WHERE type = ? AND kind = {} AND width = {} AND start >= {} AND start < {end}",
            kind.place(),
            first.width,
            first.start
        );
        let rows = session.run(&sql, vec![type_name.into()]).await?.rows.into_iter();
        for (start, rows) in rows.into_group_map_by(|row| row.integer(0).unwrap_or_default()) {
            let (is_first, mut whole) = (start == first.start, Summary::default());
            rows.into_iter().for_each(|mut row| whole.join(Summary::parse(&row.text(1))));
            let Summary { slack, entries } = whole;
            total_slack += slack;
            for (id, Bounds { least, most }) in entries {
                let sums = sums.entry(id).or_default();
                let sum = if is_first { &mut sums.first } else { &mut sums.rest };
                *sum = Bounds { least: sum.least + least, most: sum.most + most - slack };
            }
            // A long window takes some milliseconds, which other requests must not wait for.
            tokio::task::yield_now().await;
        }
    }
    Ok((sums, total_slack))
}

/// Takes each target with a range of seconds. A post has two counts, one from each table.
async fn count_rows(
    session: &mut Session,
    kinds: Kinds,
    asked: &[(TargetId, Range<i64>)],
) -> Result<Vec<(TargetId, i64)>> {
    let (dialect, kinds) = (session.dialect(), kinds.iter().map(|kind| kind.place()).join(","));
    let mut parts = Vec::new();
    for (id, Range { start, end }) in asked {
        let reactions = format!(
            "thumbup_reaction{} WHERE target = {id} AND kind IN ({kinds}) \
             AND createTime >= {start}000 AND createTime < {end}000",
            (dialect.by_index)("thumbup_of_target")
        );
        let likes = id.post().map(|post| {
            let [start, end] = [*start, *end].map(dialect.datetime);
            let list = like_pages::likes_of(session, post);
            format!("{list} AND createTime >= {start} AND createTime < {end}")
        });
        parts.extend(likes.into_iter().chain([reactions]).map(|rows| {
            format!("SELECT {id}, COUNT(*) FROM (SELECT 1 FROM {rows} LIMIT {MAX_COUNTED}) p")
        }));
    }
    let mut counts = Vec::new();
    for parts in parts.chunks(MAX_TRENDING) {
        for row in session.rows(&parts.join(" UNION ALL ")).await? {
            counts.push((TargetId(row.integer(0)?), row.integer(1)?));
        }
    }
    Ok(counts)
}
