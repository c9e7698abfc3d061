//! The SQL that both MySQL 8.0 and MariaDB 10.6 understand.

use std::time::Duration;

use itertools::{Itertools, chain};

use crate::engine::{Batches, Bulk, Catalog, Dialect, Lock};
use crate::engines::portable::Portable;

pub(super) static DIALECT: Dialect = Dialect {
    name: "mysql",
    writers: 8,
    // Shorter than the driver's `wait_timeout`.
    max_idle: Some(Duration::from_secs(4)),
    pipelines: true,
    begin: "BEGIN",
    slow_commits: Some(
        "SELECT 1 FROM information_schema.PROCESSLIST \
         WHERE DB = DATABASE() AND INFO = 'COMMIT' AND TIME >= 1",
    ),
    for_update: " FOR UPDATE",
    skip_locked: " FOR UPDATE SKIP LOCKED",
    lock_setup: |select, lock| match lock {
        Lock::Shared => format!("{select} LOCK IN SHARE MODE"),
        Lock::Exclusive => format!("{select} FOR UPDATE"),
    },
    count: "CAST(thumbCount AS SIGNED)",
    user_table: "`user`",
    // Times are in the server's zone, as the Java system's are, and may have fractions of a second.
    datetime: |seconds| format!("FROM_UNIXTIME({seconds})"),
    unix_seconds: |column| format!("FLOOR(UNIX_TIMESTAMP({column}))"),
    time_as_text: |column| format!("CAST({column} AS CHAR)"),
    by_primary_key: " FORCE INDEX (PRIMARY)",
    by_index: |index| format!(" FORCE INDEX ({index})"),
    join_in_order: "STRAIGHT_JOIN",
    now: "UNIX_TIMESTAMP()",
    batches: Batches {
        read: |read| PORTABLE.read(read),
        cross: |cross| PORTABLE.cross(cross),
        lock: |lock| PORTABLE.lock(lock),
        write: |write| PORTABLE.write(write),
        blind: None,
    },
    // Any unique key sets this off, so the row may have another `key`, and must keep that.
    on_conflict: |key, columns| {
        let each = columns.iter().map(|&column| match column == key {
            true => format!("{key} = {key}"),
            false => format!("{column} = VALUES({column})"),
        });
        format!("ON DUPLICATE KEY UPDATE {}", each.format(", "))
    },
    bulk: Bulk {
        begin_snapshot: &[
            "SET wait_timeout = 86400",
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
        ],
        tuning: &[],
        longest_transaction: Duration::ZERO,
        presence: Some((
            "DO IF(IS_FREE_LOCK(CONCAT('thumbup-host:', LEFT(DATABASE(), 50))), \
             GET_LOCK(CONCAT('thumbup-host:', LEFT(DATABASE(), 50)), 0), 0)",
            "SELECT NOT IS_FREE_LOCK(CONCAT('thumbup-host:', LEFT(DATABASE(), 50)))",
        )),
    },
    catalog: Catalog {
        migrations: [include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql")],
        views: &[
            ("counts", include_str!("counts.sql")),
            ("reactions", include_str!("reactions.sql")),
        ],
        migration_rights: "the rights CREATE, ALTER, DROP and INDEX on the database",
        rehearsal: &[
            "CREATE TABLE IF NOT EXISTS thumbup_rehearsal (id INT PRIMARY KEY)",
            "ALTER TABLE thumbup_rehearsal COMMENT ''",
            "DROP TABLE thumbup_rehearsal",
        ],
        type_in_name: "SUBSTRING_INDEX(name, ':', 1)",
        runs_scripts: false,
        lock: Some("SELECT GET_LOCK(CONCAT('thumbup:', LEFT(DATABASE(), 50)), 3600)"),
        unlock: &["COMMIT", "SELECT RELEASE_LOCK(CONCAT('thumbup:', LEFT(DATABASE(), 50)))"],
        find_table: "SELECT 1 FROM information_schema.tables \
                     WHERE table_schema = DATABASE() AND table_name = ?",
        find_index: "SELECT 1 FROM information_schema.statistics \
                     WHERE table_schema = DATABASE() AND index_name = ?",
        list_columns: "SELECT column_name, LOWER(data_type) FROM information_schema.columns \
                       WHERE table_schema = DATABASE() AND table_name = ?",
        identity: Some("SELECT CONCAT_WS(' ', @@hostname, @@port, DATABASE())"),
        add_index: |name, table, columns| {
            // While this waits for another program's transaction, every like waits for this.
            let impatient = "SET lock_wait_timeout = 3".into();
            vec![impatient, format!("CREATE INDEX {name} ON {table} ({columns})")]
        },
        // A count equals its rows only if both change in one transaction.
        objections: "SELECT CONCAT('the table `', table_name, '` needs InnoDB; ', engine, \
                     ' has no transactions') \
                     FROM information_schema.tables JOIN information_schema.engines USING (engine) \
                     WHERE table_schema = DATABASE() AND BINARY table_name IN ('blog', 'thumb') \
                     AND transactions = 'NO' \
                     UNION ALL SELECT 'in the table `thumb`, createTime is a number and not a time' \
                     FROM information_schema.columns WHERE table_schema = DATABASE() \
                     AND table_name = 'thumb' AND column_name = 'createTime' \
                     AND data_type LIKE '%int'",
        warnings: "SELECT '`thumb` has no index that starts with userId and blogId, so likes are slow' \
             FROM information_schema.statistics \
             WHERE table_schema = DATABASE() AND table_name = 'thumb' HAVING COUNT(*) > 0 AND NOT \
             EXISTS (SELECT 1 FROM information_schema.statistics \
             WHERE table_schema = DATABASE() AND table_name = 'thumb' AND seq_in_index <= 2 \
             AND column_name IN ('userId', 'blogId') GROUP BY index_name HAVING COUNT(*) = 2)",
    },
};

static PORTABLE: Portable = Portable {
    dialect: &DIALECT,
    table: |rows| {
        let first = rows[0].replace(',', " AS column1,") + " AS column2";
        format!("SELECT {}", chain([&first], &rows[1..]).format(" UNION ALL SELECT "))
    },
    by_pair: " IGNORE INDEX (thumbup_user_time, thumbup_post_time)",
};
