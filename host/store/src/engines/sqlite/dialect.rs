//! SQLite's SQL. A transaction holds the whole database, so it needs no row locks.

use std::time::Duration;

use itertools::Itertools;

use crate::engine::{Batches, Bulk, Catalog, Dialect, on_conflict_update};
use crate::engines::portable::Portable;

pub(super) static DIALECT: Dialect = Dialect {
    name: "sqlite",
    writers: 1,
    max_idle: None,
    pipelines: false,
    begin: "BEGIN IMMEDIATE",
    slow_commits: None,
    for_update: "",
    skip_locked: "",
    lock_setup: |select, _| select.into(),
    count: "CAST(thumbCount AS INTEGER)",
    user_table: "user",
    datetime: |seconds| format!("datetime({seconds},'unixepoch')"),
    unix_seconds: |column| format!("unixepoch({column})"),
    time_as_text: |column| format!("CAST({column} AS TEXT)"),
    by_primary_key: "",
    by_index: |index| format!(" INDEXED BY {index}"),
    join_in_order: "CROSS JOIN",
    now: "unixepoch()",
    batches: Batches {
        read: |read| PORTABLE.read(read),
        cross: |cross| PORTABLE.cross(cross),
        lock: |lock| PORTABLE.lock(lock),
        write: |write| PORTABLE.write(write),
        blind: None,
    },
    on_conflict: on_conflict_update,
    bulk: Bulk {
        begin_snapshot: &["BEGIN"],
        // A savepoint copies each page that changes, and would put the copies in a file.
        tuning: &[
            "PRAGMA cache_size = -65536",
            "PRAGMA temp_store = MEMORY",
            "PRAGMA journal_size_limit = 67108864",
        ],
        // A commit writes each page that has changed, and a batch changes pages all over an index.
        longest_transaction: Duration::from_secs(10),
        presence: None,
    },
    catalog: Catalog {
        migrations: [include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql")],
        views: &[
            ("counts", include_str!("counts.sql")),
            ("reactions", include_str!("reactions.sql")),
        ],
        migration_rights: "the right to write the file and its folder",
        rehearsal: &[],
        type_in_name: "substr(name, 1, instr(name, ':') - 1)",
        runs_scripts: false,
        lock: None,
        unlock: &[],
        find_table: "SELECT 1 FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ?",
        find_index: "SELECT 1 FROM sqlite_schema WHERE type = 'index' AND name = ?",
        list_columns: "SELECT name, LOWER(type) FROM pragma_table_info(?)",
        identity: None,
        add_index: |name, table, columns| {
            // Every index ends with the row id.
            vec![format!("CREATE INDEX {name} ON {table} ({})", columns.trim_end_matches(", id"))]
        },
        // To the driver, the first looks like the fault of one like.
        objections: "SELECT 'in the table `thumb`, ' || name || \
                     ' needs a default, since a like does not fill it' \
                     FROM pragma_table_info('thumb') WHERE \"notnull\" AND dflt_value IS NULL \
                     AND LOWER(name) NOT IN ('id', 'userid', 'blogid', 'createtime') \
                     UNION ALL SELECT 'in the table `thumb`, id must be the INTEGER PRIMARY KEY' \
                     FROM pragma_table_info('thumb') \
                     WHERE LOWER(name) = 'id' AND (pk = 0 OR UPPER(type) <> 'INTEGER')",
        warnings: "SELECT '`' || name || '` has a deferred foreign key or a ROLLBACK rule, so a like \
             that it refuses holds up others; make the key immediate, or use ABORT' \
             FROM sqlite_schema WHERE tbl_name = 'thumb' \
             AND (sql LIKE '%INITIALLY DEFERRED%' OR sql LIKE '%ROLLBACK%')",
    },
};

static PORTABLE: Portable = Portable {
    dialect: &DIALECT,
    table: |rows| format!("VALUES ({})", rows.iter().format("),(")),
    by_pair: "",
};
