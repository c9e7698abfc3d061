//! Moves the log into the summaries.
//!
//! The work is done outside any transaction, since on SQLite one would hold up every writer. The result
//! is stored only if no other host has stored its own in the meantime.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;

use super::summary::Summary;
use crate::buckets::Bucket;
use crate::connection::Session;
use crate::error::Result;
use crate::kinds::Kind;
use crate::model::now_unix_ms;
use crate::names::{POST, TargetId};
use crate::row::Value;
use crate::store::{MAX_LIST, Store};
use crate::tables::counters::{self, Counter};
use crate::tables::setup::{self, Mode};
use crate::tables::trend_log::{self, TrendKey};

const MAX_ROWS: usize = 4_000;
const MAX_LINES: i64 = 50_000;
/// A full summary takes about 25 KB.
const SUMMARIES_PER_STATEMENT: usize = 40;

/// A type and a kind.
type Series<'a> = (&'a str, Kind);
type Deltas<'a> = BTreeMap<(Series<'a>, Bucket), HashMap<TargetId, i64>>;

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
        let (mut session, now) = (self.reader().await?, now_unix_ms() / 1_000);
        let [folds, backfill] =
            counters::read(&mut session, [Counter::Folds, Counter::Backfill]).await?;
        let batch = read_batch(&mut session, backfill).await?;
        if batch.rows.is_empty() && batch.backfill == backfill {
            return Ok(false);
        }
        let mut deltas = Deltas::new();
        let logged = batch.texts.iter().flat_map(|text| trend_log::parse(text));
        for (made, delta) in logged.chain(batch.old_likes.iter().map(|&made| (made, 1))) {
            for bucket in Bucket::all_at(made.second, now) {
                let targets = deltas.entry(((made.type_name, made.kind), bucket)).or_default();
                *targets.entry(made.target).or_default() += delta;
            }
        }
        let changed = updated_summaries(&mut session, deltas).await?;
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
        for ids in batch.rows.chunks(MAX_LIST) {
            let ids = ids.iter().join(",");
            tx.execute(&format!("DELETE FROM thumbup_trend_log WHERE id IN ({ids})")).await?;
        }
        store_summaries(&mut tx, changed).await?;
        tx.execute(&format!("DELETE FROM thumbup_trend WHERE expires <= {now}")).await?;
        tx.commit().await.map(|()| batch.has_more)
    }
}

async fn read_batch(session: &mut Session, backfill: i64) -> Result<Batch> {
    let (mut batch, mut lines) = (Batch::default(), 0);
    let sizes = format!("SELECT id, size FROM thumbup_trend_log ORDER BY id LIMIT {MAX_ROWS}");
    for row in session.rows(&sizes).await? {
        if lines < MAX_LINES {
            batch.rows.push(row.integer(0)?);
            lines += row.integer(1)?;
        }
    }
    for ids in batch.rows.chunks(MAX_LIST) {
        let ids = ids.iter().join(",");
        let rows = session
            .rows(&format!("SELECT deltas FROM thumbup_trend_log WHERE id IN ({ids})"))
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
    batch.has_more = lines >= MAX_LINES || batch.rows.len() == MAX_ROWS || batch.backfill > 0;
    Ok(batch)
}

/// Those that the deltas change, as text.
async fn updated_summaries<'a>(
    session: &mut Session,
    deltas: Deltas<'a>,
) -> Result<Vec<(Series<'a>, Bucket, String)>> {
    let (mut changed, mut deltas) = (Vec::new(), deltas.into_iter().peekable());
    while let Some(&((series, Bucket { width, .. }), _)) = deltas.peek() {
        let is_alike =
            |((of, bucket), _): &((Series, Bucket), _)| (*of, bucket.width) == (series, width);
        let some = deltas.peeking_take_while(is_alike).take(SUMMARIES_PER_STATEMENT).collect_vec();
        let sql = format!(
            "SELECT start, summary FROM thumbup_trend \
             WHERE type = ? AND kind = {} AND width = {width} AND start IN ({})",
            series.1.place(),
            some.iter().map(|((_, bucket), _)| bucket.start).join(",")
        );
        let mut stored = HashMap::new();
        for mut row in session.run(&sql, vec![series.0.into()]).await?.rows {
            stored.insert(row.integer(0)?, Summary::parse(&row.text(1)));
        }
        for ((_, bucket), deltas) in some {
            let mut summary = stored.remove(&bucket.start).unwrap_or_default();
            if summary.add(deltas) {
                changed.push((series, bucket, summary.to_string()));
            }
        }
    }
    Ok(changed)
}

async fn store_summaries(
    tx: &mut Session,
    mut all: Vec<(Series<'_>, Bucket, String)>,
) -> Result<()> {
    let upsert = (tx.dialect().on_conflict)("type, kind, width, start", &["summary"]);
    while !all.is_empty() {
        let (mut rows, mut params) = (Vec::new(), Vec::new());
        for ((type_name, kind), bucket, text) in
            all.drain(all.len().saturating_sub(SUMMARIES_PER_STATEMENT)..)
        {
            let Bucket { width, start } = bucket;
            rows.push(format!("(?,{},{width},{start},{},?)", kind.place(), bucket.expiry()));
            params.extend([type_name.into(), Value::Text(text)]);
        }
        tx.run(&format!("INSERT INTO thumbup_trend VALUES {} {upsert}", rows.join(",")), params)
            .await?;
    }
    Ok(())
}
