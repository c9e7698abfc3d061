//! Moves the log into the summaries.
//!
//! The work is done outside any transaction, since on SQLite one would hold up every writer. The result
//! is stored only if no other host has stored its own in the meantime. On shards, each slot has a log and
//! summaries of its own, which a host folds under that slot's lock.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use futures_util::{StreamExt, stream};
use itertools::Itertools;

use super::summary::{CAPACITY, CAPACITY_OF_SLOT, Summary};
use crate::buckets::Bucket;
use crate::connection::Session;
use crate::error::Result;
use crate::kinds::Kind;
use crate::model::now_unix_ms;
use crate::names::{POST, TargetId};
use crate::row::Value;
use crate::shards::Slot;
use crate::store::{MAX_LIST, Store};
use crate::tables::counters::{self, Counter};
use crate::tables::setup::{self, Mode};
use crate::tables::trend_log::{self, TrendKey};

const MAX_LOG_ROWS: usize = 4_000;
const MAX_LINES: i64 = 50_000;
const SHARDS_AT_ONCE: usize = 4;
const EVERYWHERE: &str = "1 = 1";
/// A full summary takes about 25 KB.
const SUMMARIES_PER_STATEMENT: usize = 40;
const SLOTS_SUMMARIES_PER_STATEMENT: usize = 500;

/// A type and a kind.
type Series<'a> = (&'a str, Kind);
/// Which summary of a series.
type Place = (Bucket, Option<Slot>);
type Deltas<'a> = BTreeMap<(Series<'a>, Place), HashMap<TargetId, i64>>;

/// What one fold takes in.
#[derive(Default)]
struct Batch {
    rows: Vec<i64>,
    texts: Vec<String>,
    /// Likes from before the log, and how far that leaves the backfill.
    old_likes: Vec<TrendKey<'static>>,
    backfill: i64,
    has_more: bool,
}

impl Store {
    /// Returns whether there is more to fold at once.
    pub async fn fold_trends(&self, mode: &Mode) -> Result<bool> {
        if self.backlog().await?.needs_sequencer {
            self.sequence(mode).await?;
        }
        let Some(shards) = self.engine().shards() else { return self.fold_all(mode).await };
        let each = stream::iter(shards.live_slots()).map(|slots| self.fold_shard(slots));
        let each = each.buffer_unordered(SHARDS_AT_ONCE).collect::<Vec<_>>().await;
        each.into_iter().fold_ok(false, |any, has_more| any || has_more)
    }

    async fn fold_all(&self, mode: &Mode) -> Result<bool> {
        let mut session = self.reader().await?;
        let [folds, backfill] =
            counters::read(&mut session, [Counter::Folds, Counter::Backfill]).await?;
        let batch = read_batch(&mut session, EVERYWHERE, backfill).await?;
        if batch.rows.is_empty() && batch.backfill == backfill {
            return Ok(false);
        }
        let changed = updated_summaries(&mut session, &batch).await?;
        drop(session);

        let mut tx = self.begin().await?;
        setup::guard(&mut tx, mode).await?;
        if counters::lock(&mut tx, Counter::Folds).await? != folds {
            return tx.rollback().await.map(|()| false);
        }
        counters::set(&mut tx, Counter::Folds, folds + 1).await?;
        if batch.backfill != backfill {
            counters::set(&mut tx, Counter::Backfill, batch.backfill).await?;
        }
        store(tx, EVERYWHERE, &batch, changed).await
    }

    /// It leaves out the slots that another host is folding.
    async fn fold_shard(&self, slots: Vec<Slot>) -> Result<bool> {
        let among = format!("slot IN ({})", slots.iter().join(","));
        let any = format!("SELECT 1 FROM thumbup_trend_log WHERE {among} LIMIT 1");
        if self.reader().await?.rows(&any).await?.is_empty() {
            return Ok(false);
        }
        let mut tx = self.begin().await?;
        let lock =
            format!("SELECT slot FROM thumbup_fold WHERE {among}{}", tx.dialect().skip_locked);
        let own = tx.rows(&lock).await?.iter_mut().map(|row| row.text(0)).join(",");
        if own.is_empty() {
            return tx.rollback().await.map(|()| false);
        }
        let among = format!("slot IN ({own})");
        let batch = read_batch(&mut tx, &among, 0).await?;
        let changed = updated_summaries(&mut tx, &batch).await?;
        store(tx, &among, &batch, changed).await
    }
}

/// `among` is a condition for the rows that are the caller's to fold.
async fn read_batch(session: &mut Session, among: &str, backfill: i64) -> Result<Batch> {
    let (mut batch, mut lines) = (Batch::default(), 0);
    let sizes = format!(
        "SELECT id, size FROM thumbup_trend_log WHERE {among} ORDER BY id LIMIT {MAX_LOG_ROWS}"
    );
    for row in session.rows(&sizes).await? {
        if lines < MAX_LINES {
            batch.rows.push(row.integer(0)?);
            lines += row.integer(1)?;
        }
    }
    for ids in batch.rows.chunks(MAX_LIST) {
        let ids = ids.iter().join(",");
        let rows = session
            .rows(&format!("SELECT deltas FROM thumbup_trend_log WHERE {among} AND id IN ({ids})"))
            .await?;
        batch.texts.extend(rows.into_iter().map(|mut row| row.text(0)));
    }
    if backfill > 0 {
        let time = (session.dialect().unix_seconds)("createTime");
        let sql = format!(
            "SELECT id, blogId, {time} FROM thumb WHERE id <= {backfill} ORDER BY id DESC \
             LIMIT {MAX_LINES}"
        );
        let rows = session.rows(&sql).await?;
        if let Some(last) = rows.get(MAX_LINES as usize - 1) {
            batch.backfill = last.integer(0)? - 1;
        }
        let likes = rows.iter().filter_map(|row| {
            let (target, second) = (row.post(1).ok()?.into(), row.integer(2).ok()?);
            Some(TrendKey { type_name: POST, target, kind: Kind::LIKE, second })
        });
        batch.old_likes = likes.collect();
    }
    batch.has_more = lines >= MAX_LINES || batch.rows.len() == MAX_LOG_ROWS || batch.backfill > 0;
    Ok(batch)
}

fn summaries_per_statement(session: &Session) -> usize {
    if session.shards().is_some() { SLOTS_SUMMARIES_PER_STATEMENT } else { SUMMARIES_PER_STATEMENT }
}

/// Those that the batch changes, as text.
async fn updated_summaries<'a>(
    session: &mut Session,
    batch: &'a Batch,
) -> Result<Vec<(Series<'a>, Place, String)>> {
    let (mut deltas, now) = (Deltas::new(), now_unix_ms() / 1_000);
    let logged = batch.texts.iter().flat_map(|text| trend_log::parse(text));
    for (key, delta) in logged.chain(batch.old_likes.iter().map(|&key| (key, 1))) {
        let slot = session.shards().map(|_| Slot::of_number(key.target.0));
        for bucket in Bucket::all_at(key.second, now) {
            let targets = deltas.entry(((key.type_name, key.kind), (bucket, slot))).or_default();
            *targets.entry(key.target).or_default() += delta;
        }
    }
    let (mut changed, mut deltas) = (Vec::new(), deltas.into_iter().peekable());
    while let Some(&((series, (Bucket { width, .. }, slot)), _)) = deltas.peek() {
        let is_alike =
            |((of, place), _): &((Series, Place), _)| (*of, place.0.width) == (series, width);
        let some = deltas.peeking_take_while(is_alike).take(summaries_per_statement(session));
        let some = some.collect_vec();
        let keys = some.iter().map(|((_, (bucket, slot)), _)| match slot {
            Some(slot) => format!("({slot},{})", bucket.start),
            None => bucket.start.to_string(),
        });
        let (column, key, capacity) = match slot {
            Some(_) => ("slot", "(slot, start)", CAPACITY_OF_SLOT),
            None => ("0", "start", CAPACITY),
        };
        let sql = format!(
            "SELECT start, {column}, summary FROM thumbup_trend \
             WHERE type = ? AND kind = {} AND width = {width} AND {key} IN ({})",
            series.1.place(),
            keys.format(",")
        );
        let mut stored = HashMap::new();
        for mut row in session.run(&sql, vec![series.0.into()]).await?.rows {
            let slot = slot.and(Some(Slot::of_column(row.integer(1)?)));
            stored.insert((row.integer(0)?, slot), Summary::parse(&row.text(2)));
        }
        for ((_, place @ (bucket, slot)), deltas) in some {
            let mut summary = stored.remove(&(bucket.start, slot)).unwrap_or_default();
            if summary.add(deltas, capacity) {
                changed.push((series, place, summary.to_string()));
            }
        }
    }
    Ok(changed)
}

/// Puts the summaries in the place of the batch's rows, and commits. Returns whether there is more to fold.
async fn store(
    mut tx: Session,
    among: &str,
    batch: &Batch,
    mut all: Vec<(Series<'_>, Place, String)>,
) -> Result<bool> {
    for ids in batch.rows.chunks(MAX_LIST) {
        let ids = ids.iter().join(",");
        tx.execute(&format!("DELETE FROM thumbup_trend_log WHERE {among} AND id IN ({ids})"))
            .await?;
    }
    let upsert = (tx.dialect().on_conflict)("type, kind, width, start", &["summary"]);
    let slot = if tx.shards().is_some() { ", slot" } else { "" };
    let table = format!("thumbup_trend (type, kind, width, start, expires, summary{slot})");
    while !all.is_empty() {
        let (mut rows, mut params) = (Vec::new(), Vec::new());
        for ((type_name, kind), (bucket, slot), text) in
            all.drain(all.len().saturating_sub(summaries_per_statement(&tx))..)
        {
            let (Bucket { width, start }, slot) = (bucket, slot.map(|it| format!(",{it}")));
            let (expiry, slot) = (bucket.expiry(), slot.unwrap_or_default());
            rows.push(format!("(?,{},{width},{start},{expiry},?{slot})", kind.place()));
            params.extend([type_name.into(), Value::Text(text)]);
        }
        tx.run(&format!("INSERT INTO {table} VALUES {} {upsert}", rows.join(",")), params).await?;
    }
    let now = now_unix_ms() / 1_000;
    tx.execute(&format!("DELETE FROM thumbup_trend WHERE {among} AND expires <= {now}")).await?;
    tx.commit().await.map(|()| batch.has_more)
}
