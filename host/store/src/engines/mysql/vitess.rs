//! What differs when the server is a vtgate: two keyspaces, a VSchema to check, and a few statements.

use std::sync::LazyLock;

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder, Row};

use super::dialect;
use crate::engine::{Bulk, Catalog, Dialect};
use crate::shards::Shards;

/// A vtgate ignores `wait_timeout`, so `transaction_timeout` frees a frozen host's locks. Its default mode may
/// forbid a transaction on two shards, or ask for a two-phase commit, which none of ours needs.
const SESSION_SETUP: &str = "SET transaction_mode = 'multi', transaction_timeout = 8000, \
     innodb_lock_wait_timeout = 2, transaction_isolation = 'READ-COMMITTED'";

/// Each with the column and the type of its one vindex.
const SHARDED: [(&str, &str, &str); 12] = [
    ("blog", "id", "xxhash"),
    ("thumb", "blogId", "xxhash"),
    ("thumbup_deleted", "blogId", "xxhash"),
    ("thumbup_text_author", "blogId", "xxhash"),
    ("thumbup_target", "name", "xxhash"),
    ("thumbup_reaction", "target", "xxhash"),
    ("thumbup_hidden", "target", "xxhash"),
    ("thumbup_barrier", "slot", "reverse_bits"),
    ("thumbup_pending", "slot", "reverse_bits"),
    ("thumbup_trend_log", "slot", "reverse_bits"),
    ("thumbup_trend", "slot", "reverse_bits"),
    ("thumbup_fold", "slot", "reverse_bits"),
];

const UNSHARDED: [&str; 19] = [
    "`user`",
    "thumbup_counter",
    "thumbup_cursor",
    "thumbup_dead_letter",
    "thumbup_event",
    "thumbup_hot",
    "thumbup_import",
    "thumbup_job",
    "thumbup_log",
    "thumbup_login",
    "thumbup_migration",
    "thumbup_published",
    "thumbup_pulse",
    "thumbup_restriction",
    "thumbup_setting",
    "thumbup_setup",
    "thumbup_sink",
    "thumbup_text_rule",
    "thumbup_type",
];

const ADVICE: &str = "apply the files in deploy/vitess, as docs/guides/vitess.md shows";

pub(super) static DIALECT: LazyLock<Dialect> = LazyLock::new(|| Dialect {
    name: "vitess",
    // Each shard's part of a batch is a transaction.
    writers: 64,
    slow_commits: Some("SELECT 1 FROM dual WHERE 1 = 0"),
    // A vtgate lets a vindex's column be set only to the value that was to be inserted.
    on_conflict: |_, columns| {
        let each = columns.iter().map(|column| format!("{column} = VALUES({column})"));
        format!("ON DUPLICATE KEY UPDATE {}", each.format(", "))
    },
    bulk: Bulk {
        begin_snapshot: &[
            "SET transaction_timeout = 30000, transaction_isolation = 'REPEATABLE-READ'",
            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
        ],
        tuning: &["SET transaction_timeout = 30000"],
        presence: Some((
            "INSERT INTO thumbup_counter VALUES (9, UNIX_TIMESTAMP()) \
             ON DUPLICATE KEY UPDATE used = VALUES(used)",
            "SELECT COUNT(*) FROM thumbup_counter WHERE id = 9 AND used > UNIX_TIMESTAMP() - 3",
        )),
        ..dialect::DIALECT.bulk
    },
    catalog: Catalog { identity: None, ..dialect::DIALECT.catalog },
    ..dialect::DIALECT
});

pub(super) fn set_workload(streams: bool) -> &'static str {
    if streams { "SET workload = 'olap'" } else { "SET workload = 'oltp'" }
}

pub(super) struct Vitess {
    /// The unsharded keyspace.
    global: String,
    pub(super) shards: Shards,
}

impl Vitess {
    /// `None` if the server is no vtgate. It refuses a VSchema under which a target's rows could lie apart.
    pub(super) async fn find(mut conn: Conn) -> anyhow::Result<Option<Self>> {
        let keyspace = conn.opts().db_name().unwrap_or_default().to_owned();
        let version: Option<String> = conn.query_first("SELECT @@version").await?;
        if !version.is_some_and(|it| it.contains("Vitess")) {
            return Ok(conn.disconnect().await.map(|()| None)?);
        }
        let is_plain = keyspace.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
        ensure!(is_plain, "the URL must name a keyspace alone, with no shard or tablet type");
        let global = format!("{keyspace}_global");
        let checked = check_vschema(&mut conn, &keyspace, &global).await;
        checked.map_err(|error| anyhow!("{error:#}; {ADVICE}"))?;
        let shards = Shards::new(keyspace);
        let names: Vec<String> = conn.query(shards.listing()).await?;
        shards.set(&names).map_err(anyhow::Error::msg)?;
        conn.disconnect().await?;
        Ok(Some(Self { global, shards }))
    }

    /// A vtgate tries a setting on the first shard of the present keyspace. So a connection begins in the
    /// unsharded one, and can be made whichever shard is down.
    pub(super) fn set_up(&self, options: OptsBuilder) -> OptsBuilder {
        let then = format!("USE `{}`", self.shards.keyspace);
        options.db_name(Some(&self.global)).init(vec![SESSION_SETUP]).setup(vec![then])
    }

    /// Names the keyspace of each unsharded table.
    pub(super) fn qualify(&self, statement: &str) -> String {
        let is_border = |it: char| !(it.is_ascii_alphanumeric() || "_`".contains(it));
        let mut text = String::with_capacity(statement.len() + 64);
        for (index, word) in statement.split_inclusive(is_border).enumerate() {
            if UNSHARDED.contains(&word.trim_end_matches(is_border)) {
                text.extend(["`", &self.global, "`."]);
            }
            text.push_str(word);
            // A vtgate takes a page from each shard, and with many that is more than it would hold.
            if index == 0 && word == "SELECT " && statement.contains(" LIMIT ") {
                text.push_str("/*vt+ IGNORE_MAX_MEMORY_ROWS */ ");
            }
        }
        text
    }
}

async fn check_vschema(conn: &mut Conn, keyspace: &str, global: &str) -> anyhow::Result<()> {
    let text = |row: &Row, column: usize| row.get::<String, _>(column).unwrap_or_default();
    let all: Vec<Row> = conn.query("SHOW VSCHEMA KEYSPACES").await?;
    for (name, is_sharded, kind) in [(keyspace, "true", "sharded"), (global, "false", "unsharded")]
    {
        let found = all.iter().any(|row| text(row, 0) == name && text(row, 1) == is_sharded);
        ensure!(found, "Vitess has no {kind} keyspace {name}");
    }
    for (table, column, kind) in SHARDED {
        let listing = format!("SHOW VSCHEMA VINDEXES ON `{keyspace}`.{table}");
        let rows: Vec<Row> =
            conn.query(listing).await.with_context(|| format!("the VSchema lacks {table}"))?;
        let found = rows.iter().map(|row| format!("{} on {}", text(row, 2), text(row, 0)));
        let found = found.collect_vec();
        ensure!(
            found.len() == 1 && found[0].eq_ignore_ascii_case(&format!("{kind} on {column}")),
            "the table {table} needs {kind} on {column} as its only vindex, or counts could go \
             wrong; it has {found:?}"
        );
    }
    let format = format!("SELECT 1 FROM `{global}`.thumbup_migration");
    conn.query_drop(format).await.with_context(|| format!("cannot read the tables of {global}"))
}
