//! Reads the feed of events, and lets its oldest expire.

use std::collections::HashMap;

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::event::{Event, EventKind, Sequence};
use crate::model::now_unix_ms;
use crate::store::{MAX_LIST, Store, retry};
use crate::tables::authors;
use crate::tables::counters::{self, Counter, NUMBERS_PER_MS};
use crate::tables::events;

const EXPIRY_PAGE: usize = 5_000;
/// A cursor that is further ahead of the feed and of the clock was never given out.
const MAX_AHEAD_MS: i64 = 3_600_000;

pub struct EventPage {
    pub events: Vec<Event>,
    /// Where the next page starts, even if there is none yet.
    pub next: Sequence,
}

/// Why a cursor cannot be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadCursor {
    Expired,
    Unknown,
}

impl Store {
    /// The first cursor that has not expired, and the cursor after the newest event.
    pub async fn feed_ends(&self) -> Result<[Sequence; 2]> {
        counters::read(&mut self.reader().await?, [Counter::Expired, Counter::Events]).await
    }

    /// Without a cursor, it starts at the oldest event that is kept.
    pub async fn events(
        &self,
        cursor: Option<Sequence>,
        limit: usize,
    ) -> Result<Result<EventPage, BadCursor>> {
        let session = &mut self.reader().await?;
        let [newest] = counters::read(session, [Counter::Events]).await?;
        let from = cursor.unwrap_or(0);
        let (mut events, last) = events::after(session, from, limit).await?;
        // Only now, since the rows may have expired while they were being read.
        let [expired] = counters::read(session, [Counter::Expired]).await?;
        if cursor.is_some_and(|cursor| cursor < expired) {
            return Ok(Err(BadCursor::Expired));
        }
        if from > newest.max((now_unix_ms() + MAX_AHEAD_MS) * NUMBERS_PER_MS) {
            return Ok(Err(BadCursor::Unknown));
        }
        add_authors(session, &mut events).await?;
        Ok(Ok(EventPage { events, next: last.unwrap_or(newest.max(from)) }))
    }

    /// The cursor before the first event that was stored at this time or later.
    pub async fn cursor_at(&self, unix_ms: i64) -> Result<Sequence> {
        let [oldest, newest] = self.feed_ends().await?;
        Ok(unix_ms.saturating_mul(NUMBERS_PER_MS).min(newest).max(oldest))
    }

    /// Removes some of the events from before this time that every sink has had. Returns whether there
    /// may be more.
    pub async fn expire_events(&self, before_ms: i64) -> Result<bool> {
        if expirable(&mut self.reader().await?, before_ms, 1).await?.is_empty() {
            return Ok(false);
        }
        retry(|| async {
            let mut tx = self.begin().await?;
            let expired = counters::lock(&mut tx, Counter::Expired).await?;
            let page = expirable(&mut tx, before_ms, EXPIRY_PAGE).await?;
            if let Some(&last) = page.last() {
                tx.execute(&format!("DELETE FROM thumbup_event WHERE seq <= {last}")).await?;
                counters::set(&mut tx, Counter::Expired, last.max(expired)).await?;
            }
            tx.commit().await.map(|()| page.len() == EXPIRY_PAGE)
        })
        .await
    }
}

async fn expirable(session: &mut Session, before_ms: i64, limit: usize) -> Result<Vec<Sequence>> {
    let slowest = format!("COALESCE((SELECT MIN(position) FROM thumbup_sink), {})", i64::MAX);
    let sql = format!(
        "SELECT seq FROM thumbup_event WHERE seq < {} AND seq <= {slowest} ORDER BY seq LIMIT {limit}",
        before_ms.saturating_mul(NUMBERS_PER_MS)
    );
    session.rows(&sql).await?.iter().map(|row| row.integer(0)).collect()
}

/// An event does not store its post's author, so that erasing an author rewrites no event.
async fn add_authors(session: &mut Session, events: &mut [Event]) -> Result<()> {
    let post = |event: &Event| match &event.what {
        EventKind::TargetDeleted(_) => None,
        what => what.target()?.post(),
    };
    let (mut found, columns) = (HashMap::new(), authors::COLUMNS.join(", "));
    for posts in events.iter().filter_map(post).unique().collect_vec().chunks(MAX_LIST) {
        let sql =
            format!("SELECT id, {columns} FROM blog WHERE id IN ({})", posts.iter().join(","));
        for mut row in session.rows(&sql).await? {
            found.insert(row.post(0)?, authors::read(&mut row, 1));
        }
    }
    for event in events {
        event.author = event.author.take().or_else(|| found.get(&post(event)?)?.clone());
    }
    Ok(())
}
