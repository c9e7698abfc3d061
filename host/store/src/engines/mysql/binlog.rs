//! Reads MySQL's or MariaDB's row log, as a replica would, for the posts that change.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use itertools::Itertools;
use mysql_async::binlog::events::{Event, EventData, RowsEventData, TableMapEvent};
use mysql_async::binlog::row::BinlogRow;
use mysql_async::binlog::value::BinlogValue;
use mysql_async::prelude::Queryable;
use mysql_async::{BinlogStream, BinlogStreamRequest, from_value_opt};
use tokio::time::timeout;

use super::driver::{self, Mysql};
use crate::connection::{MAX_AGE, Session};
use crate::error::{Error, Result};
use crate::ids::PostId;
use crate::store::Store;

/// An idle server sends a heartbeat each second.
const HEARTBEAT: &str =
    "SET @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000";
const SILENCE: Duration = Duration::from_secs(4);
/// The server has purged the position, or never had it.
const POSITION_LOST: u16 = 1236;

/// A place between two transactions.
#[derive(Clone)]
pub(crate) struct BinlogPosition {
    server: i64,
    offset: u64,
    file: String,
}

impl fmt::Display for BinlogPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.server, self.offset, self.file)
    }
}

impl BinlogPosition {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (server, offset, file) = text.splitn(3, ' ').collect_tuple()?;
        Some(Self { server: server.parse().ok()?, offset: offset.parse().ok()?, file: file.into() })
    }
}

/// Where `blog` has its columns. The server gives a table a new number when that changes.
struct Layout {
    table: u64,
    id: usize,
    /// The columns that a like changes.
    ignored: Vec<usize>,
}

pub(crate) struct Binlog {
    store: Store,
    server: Mysql,
    /// A server allows one reader of each id.
    reader_id: u32,
    position: BinlogPosition,
    is_lost: bool,
    /// The end of the last event. One inside a compressed transaction does not know its own.
    passed: u64,
    /// Until the log has described its format, a checksum may be taken for part of a name.
    knows_format: bool,
    stream: Option<BinlogStream>,
    layout: Option<Layout>,
    /// When the stream was last known to come from the primary.
    confirmed: Instant,
}

impl Binlog {
    /// Starts at `saved`, or else at the end of the log.
    pub(crate) async fn open(store: Store, saved: Option<BinlogPosition>) -> Result<Self> {
        let server = (store.engine() as &dyn Any).downcast_ref::<Mysql>().cloned();
        let server = server.ok_or(Error::database("only MySQL and MariaDB have a binlog"))?;
        let end = end_of_log(&mut store.reader().await?).await?;
        let mut binlog = Self {
            store,
            server,
            reader_id: fastrand::u32(1 << 30..),
            position: saved.unwrap_or(end),
            is_lost: false,
            passed: 0,
            knows_format: false,
            stream: None,
            layout: None,
            confirmed: Instant::now(),
        };
        // A missing right shows only now. The first event changes no row.
        match binlog.next().await {
            Err(error) if !binlog.is_lost => Err(error),
            _ => Ok(binlog),
        }
    }

    pub(crate) fn position(&self) -> &BinlogPosition {
        &self.position
    }

    /// Goes back to the start of the transaction.
    pub(crate) fn rewind(&mut self) {
        self.stream = None;
    }

    /// The posts that the next event adds, edits or removes.
    pub(crate) async fn next(&mut self) -> Result<Vec<PostId>> {
        if self.confirmed.elapsed() > MAX_AGE {
            let server = self.store.reader().await?.rows("SELECT @@server_id").await?;
            if server[0].integer(0)? != self.position.server {
                self.stream = None;
            }
            self.confirmed = Instant::now();
        }
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => timeout(SILENCE, self.connect()).await.map_err(|_| silent())??,
        };
        let event = timeout(SILENCE, stream.next()).await.ok().flatten().ok_or_else(silent)?;
        self.is_lost =
            matches!(&event, Err(mysql_async::Error::Server(e)) if e.code == POSITION_LOST);
        let changed = self.read(&event.map_err(driver::error)?, &mut stream).await?;
        self.stream = Some(stream);
        Ok(changed)
    }

    async fn connect(&mut self) -> Result<BinlogStream> {
        let end = end_of_log(&mut self.store.reader().await?).await?;
        if self.is_lost || end.server != self.position.server {
            tracing::warn!(
                "the binlog has a gap; rows changed in it show when their cache expires"
            );
            self.position = end;
        }
        (self.layout, self.knows_format) = (None, false);
        let mut connection = self.server.open().await?;
        connection.query_drop(HEARTBEAT).await.map_err(driver::error)?;
        let request = BinlogStreamRequest::new(self.reader_id)
            .with_filename(self.position.file.as_bytes())
            .with_pos(self.position.offset);
        connection.get_binlog_stream(request).await.map_err(driver::error)
    }

    async fn read(&mut self, event: &Event, stream: &mut BinlogStream) -> Result<Vec<PostId>> {
        if event.header().log_pos() != 0 {
            self.passed = event.header().log_pos().into();
        }
        match event.read_data().map_err(Error::database)? {
            Some(EventData::FormatDescriptionEvent(_)) => self.knows_format = true,
            Some(EventData::XidEvent(_)) => self.position.offset = self.passed,
            Some(EventData::RotateEvent(next)) if self.knows_format => {
                self.position.file = next.name().into();
                self.position.offset = next.position();
            }
            Some(EventData::RowsEvent(rows)) => {
                let is_ours = |table: &&TableMapEvent| {
                    table.table_name() == "blog"
                        && self.server.options().db_name() == Some(&table.database_name())
                };
                if let Some(table) = stream.get_tme(rows.table_id()).filter(is_ours) {
                    let layout = match self.layout.take().filter(|l| l.table == rows.table_id()) {
                        Some(layout) => layout,
                        None => layout(&mut self.store.reader().await?, rows.table_id()).await?,
                    };
                    return self.layout.insert(layout).changed_posts(&rows, table);
                }
            }
            _ => {}
        }
        Ok(Vec::new())
    }
}

impl Layout {
    /// A row image has every column, or with `binlog_row_image = MINIMAL` only the key before and
    /// the changed columns after.
    fn changed_posts(&self, rows: &RowsEventData, table: &TableMapEvent) -> Result<Vec<PostId>> {
        let [in_before, in_after] = [rows.columns_before_image(), rows.columns_after_image()]
            .map(|columns| columns.map_or(Vec::new(), |bits| bits.iter_ones().collect()));
        let image = |row: Option<BinlogRow>, columns: &[usize]| -> Option<BTreeMap<_, _>> {
            Some(columns.iter().copied().zip(row?.unwrap()).collect())
        };
        let mut changed = Vec::new();
        for row in rows.rows(table) {
            let (before, after) = row.map_err(Error::database)?;
            let (before, after) = (image(before, &in_before), image(after, &in_after));
            if let (Some(before), Some(after)) = (&before, &after)
                && after.iter().all(|(c, v)| self.ignored.contains(c) || before.get(c) == Some(v))
            {
                continue;
            }
            for mut image in before.into_iter().chain(after) {
                if let Some(BinlogValue::Value(id)) = image.remove(&self.id) {
                    changed.extend(from_value_opt(id).ok().and_then(PostId::new));
                }
            }
        }
        changed.dedup();
        Ok(changed)
    }
}

/// Of a column of `blog`. A change to such columns alone is no edit.
pub fn is_changed_by_likes(column: &str) -> bool {
    ["thumbCount", "updateTime"].iter().any(|name| name.eq_ignore_ascii_case(column))
}

async fn layout(session: &mut Session, table: u64) -> Result<Layout> {
    let sql = "SELECT LOWER(COLUMN_NAME) FROM information_schema.COLUMNS \
               WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'blog' ORDER BY ORDINAL_POSITION";
    let names = session.rows(sql).await?.into_iter().map(|mut row| row.text(0)).collect_vec();
    let id = names.iter().position(|name| name == "id");
    let ignored = names.iter().positions(|name| is_changed_by_likes(name));
    Ok(Layout {
        table,
        id: id.ok_or(Error::database("blog has no id"))?,
        ignored: ignored.collect(),
    })
}

async fn end_of_log(session: &mut Session) -> Result<BinlogPosition> {
    let sql = "SELECT @@log_bin, @@GLOBAL.binlog_format, @@server_id";
    let mut server = session.rows(sql).await?.remove(0);
    if server.integer(0)? == 0 || server.text(1) != "ROW" {
        return Err(Error::database("the server needs log_bin, and binlog_format = ROW"));
    }
    // The one statement for this that both MariaDB and MySQL 8.4 have.
    let last = session.rows("SHOW BINARY LOGS").await?.pop();
    let mut last = last.ok_or(Error::database("the server has no binlog"))?;
    Ok(BinlogPosition {
        server: server.integer(2)?,
        offset: last.integer(1)? as u64,
        file: last.text(0),
    })
}

fn silent() -> Error {
    Error::database("the binlog fell silent")
}
