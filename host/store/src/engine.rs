//! What an engine must supply: a driver, and the pieces of SQL in which it differs.

use std::any::Any;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use itertools::Itertools;

use crate::batch;
use crate::error::Result;
use crate::row::{Output, Sql};
use crate::shards::Shards;

/// The format of the tables and the journal that this release serves.
pub const FORMAT: usize = 3;

/// How long [`Engine::connect`] may take.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) const BY_USER_AND_TIME: &str = "thumbup_user_time";
pub(crate) const BY_POST_AND_TIME: &str = "thumbup_post_time";
pub(crate) const BY_USER_AND_TYPE: &str = "thumbup_of_user_type";

/// Where a database is.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub url: &'a str,
    /// A PEM file with the only certificates to trust.
    pub ca: Option<&'a Path>,
    /// For PostgreSQL, if not the default.
    pub schema: Option<&'a str>,
}

impl<'a> Location<'a> {
    pub fn url(url: &'a str) -> Self {
        Self { url, ca: None, schema: None }
    }
}

/// One database. It displays as its address, without a password.
pub(crate) trait Engine: Any + Display + Send + Sync {
    fn dialect(&self) -> &'static Dialect;

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Driver>>>;

    /// If the database spreads its targets over several servers.
    fn shards(&self) -> Option<&Shards> {
        None
    }

    /// Shows, until the process ends, that a host uses the database. An engine with a server has
    /// [`Bulk::presence`] for that.
    fn announce_host(&self) {}

    /// Whether any process has done so, this one included.
    fn has_hosts(&self) -> bool {
        false
    }

    /// As [`Store::scrub`](crate::Store::scrub), where the files are ours and not a server's.
    fn scrub(&self, _rewrite: bool) -> BoxFuture<'_, Result<bool>> {
        async { Ok(true) }.boxed()
    }

    /// For a migration: makes such files private, and rid of all that earlier releases deleted.
    fn secure_earlier_files(&self) -> BoxFuture<'_, Result<()>> {
        async { Ok(()) }.boxed()
    }
}

/// The connection, if it can be used again, and the result.
pub(crate) type Reply = (Option<Box<dyn Driver>>, Result<Output>);

/// One connection, whose transactions read committed rows or better.
pub(crate) trait Driver: Send {
    /// Runs one or more statements in order. Gives the first error, or else all their rows.
    fn run(self: Box<Self>, script: Arc<[Sql]>) -> BoxFuture<'static, Reply>;

    /// When awaited, stops the statement that is running then.
    fn canceller(&self) -> BoxFuture<'static, ()>;

    /// Whether the server is known to have closed it, or to be the primary no longer.
    fn is_stale(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) name: &'static str,
    /// How many transactions can write at once.
    pub(crate) writers: usize,
    /// How long a server keeps an idle connection; `None` if there is no server.
    pub(crate) max_idle: Option<Duration>,
    /// Whether the driver sends several statements in one round trip.
    pub(crate) pipelines: bool,
    pub(crate) begin: &'static str,
    /// Gives a row while the server is still at work on a slow commit; `None` if there is no server.
    pub(crate) slow_commits: Option<&'static str>,
    /// Endings of a `SELECT`. They are empty if a transaction holds the whole database.
    pub(crate) for_update: &'static str,
    pub(crate) skip_locked: &'static str,
    /// Makes a `SELECT` of the set-up lock it. Whoever waits for the lock must get a turn.
    pub(crate) lock_setup: fn(select: &str, Lock) -> String,
    /// A post's count. A value that another program left there, and that is no number, is 0.
    pub(crate) count: &'static str,
    /// The name of `user`, which is a reserved word.
    pub(crate) user_table: &'static str,
    /// From Unix seconds to a column's time, and from a column to seconds or to text.
    pub(crate) datetime: fn(i64) -> String,
    pub(crate) unix_seconds: fn(&str) -> String,
    pub(crate) time_as_text: fn(&str) -> String,
    /// What follows a table's name, to have it read by its primary key or by this index.
    pub(crate) by_primary_key: &'static str,
    pub(crate) by_index: fn(&str) -> String,
    /// A join that reads its left table first.
    pub(crate) join_in_order: &'static str,
    /// The database's own clock, in Unix seconds.
    pub(crate) now: &'static str,
    pub(crate) batches: Batches,
    /// The end of an `INSERT` that overwrites these columns of a row with the same key.
    pub(crate) on_conflict: fn(key: &str, columns: &[&str]) -> String,
    pub(crate) bulk: Bulk,
    pub(crate) catalog: Catalog,
}

/// The statements of [`batch`].
#[derive(Clone, Copy)]
pub(crate) struct Batches {
    pub(crate) read: fn(&batch::Read) -> Sql,
    pub(crate) cross: fn(&batch::Cross) -> Sql,
    pub(crate) lock: fn(&batch::Lock) -> Vec<Sql>,
    pub(crate) write: fn(&batch::Write) -> Vec<Sql>,
    pub(crate) blind: Option<fn(&batch::Blind) -> Sql>,
}

#[derive(Clone, Copy)]
pub(crate) enum Lock {
    Shared,
    Exclusive,
}

/// As `?,?,?`.
pub(crate) fn placeholders(count: usize) -> String {
    vec!["?"; count].join(",")
}

/// [`Dialect::on_conflict`] as PostgreSQL and SQLite write it.
pub(crate) fn on_conflict_update(key: &str, columns: &[&str]) -> String {
    let each = columns.iter().map(|column| format!("{column} = excluded.{column}"));
    format!("ON CONFLICT ({key}) DO UPDATE SET {}", each.format(", "))
}

/// What imports and exports need.
#[derive(Clone, Copy)]
pub(crate) struct Bulk {
    /// Begins a transaction that reads one snapshot for as long as it likes, and holds up no writer.
    pub(crate) begin_snapshot: &'static [&'static str],
    /// Fits a connection for large transactions.
    pub(crate) tuning: &'static [&'static str],
    /// How long an import that is alone may put off a commit, where commits cost much.
    pub(crate) longest_transaction: Duration,
    /// What each host runs every second, and a query that gives 1 while any does.
    pub(crate) presence: Option<(&'static str, &'static str)>,
}

/// How to look at the tables, and to change them.
#[derive(Clone, Copy)]
pub(crate) struct Catalog {
    /// What makes each format of the one before. A released one never changes. They run in one
    /// transaction, and where DDL commits by itself they must be safe to run again after a crash.
    pub(crate) migrations: [&'static str; FORMAT],
    /// The views for applications, each a name and its query, unless a migration makes them. Their names
    /// and columns are promised. They show what is committed, whoever a type lets read it.
    pub(crate) views: &'static [(&'static str, &'static str)],
    /// What an account needs to run the migrations, beside a host's own rights.
    pub(crate) migration_rights: &'static str,
    /// Statements that need those rights, and change nothing.
    pub(crate) rehearsal: &'static [&'static str],
    /// The part of `name` before its colon.
    pub(crate) type_in_name: &'static str,
    /// Whether a migration is sent whole. Otherwise it is cut at each `;`.
    pub(crate) runs_scripts: bool,
    /// Gives 1 once no other host is migrating, unless the transaction sees to that.
    pub(crate) lock: Option<&'static str>,
    pub(crate) unlock: &'static [&'static str],
    /// Each takes a name. The first two give a row if it exists, and the third gives each column's
    /// name and type.
    pub(crate) find_table: &'static str,
    pub(crate) find_index: &'static str,
    pub(crate) list_columns: &'static str,
    /// The statements that add an index on these columns.
    pub(crate) add_index: fn(name: &str, table: &str, columns: &str) -> Vec<String>,
    /// Gives a text that is the same by whichever address the database is reached, and another in a copy
    /// made from a dump. `None` where the address tells that.
    pub(crate) identity: Option<&'static str>,
    /// Queries whose rows are sentences: why the tables cannot be used, and what to warn of.
    pub(crate) objections: &'static str,
    pub(crate) warnings: &'static str,
}
