//! The SQL that both MySQL 8.0 and MariaDB 10.6 understand.

use std::time::Duration;

use itertools::Itertools;

use crate::engine::{Bulk, Catalog, Dialect, Lock, placeholders, tuples, values};

pub(super) static DIALECT: Dialect = Dialect {
    name: "mysql",
    writers: 8,
    // Shorter than the driver's `wait_timeout`.
    max_idle: Some(Duration::from_secs(4)),
    pipelines: true,
    begin: "BEGIN",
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
    likes_of_pairs: |pairs, indexes| {
        format!("thumb IGNORE INDEX ({indexes}) WHERE {}", is_among(pairs))
    },
    // A list of rows would not use the index, since the parameters' collation is not the column's.
    reactions_of_pairs: |targets| {
        let each = targets.iter().map(|&(users, target)| {
            format!("(target = {target} AND userId IN ({}))", placeholders(users))
        });
        format!("thumbup_reaction FORCE INDEX (thumbup_pair) WHERE {}", each.format(" OR "))
    },
    new_rows: |rows, columns| values(rows, columns, DIALECT.datetime),
    on_conflict: |_, columns| {
        let each = columns.iter().map(|column| format!("{column} = VALUES({column})"));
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
        migration_rights: "the rights CREATE and INDEX on the database",
        runs_scripts: false,
        lock: Some("SELECT GET_LOCK(CONCAT('thumbup:', LEFT(DATABASE(), 50)), 3600)"),
        unlock: &["COMMIT", "SELECT RELEASE_LOCK(CONCAT('thumbup:', LEFT(DATABASE(), 50)))"],
        find_table: "SELECT 1 FROM information_schema.tables \
                     WHERE table_schema = DATABASE() AND table_name = ?",
        find_index: "SELECT 1 FROM information_schema.statistics \
                     WHERE table_schema = DATABASE() AND index_name = ?",
        list_columns: "SELECT column_name, LOWER(data_type) FROM information_schema.columns \
                       WHERE table_schema = DATABASE() AND table_name = ?",
        add_index: |name, columns| {
            // While this waits for another program's transaction, every like waits for this.
            let impatient = "SET lock_wait_timeout = 3".into();
            vec![impatient, format!("CREATE INDEX {name} ON thumb ({columns}, id)")]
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

/// The condition for distinct `(user, post)` pairs. The server plans lists of numbers in half the time
/// of a list of rows, but is slow at many short lists.
fn is_among(pairs: &[(i64, i64)]) -> String {
    const SHORTEST_LIST: usize = 4;
    let users = pairs.iter().map(|pair| pair.0).sorted_unstable().dedup().collect_vec();
    let posts = pairs.iter().map(|pair| pair.1).sorted_unstable().dedup().collect_vec();
    if users.len() * posts.len() == pairs.len() {
        let (users, posts) = (users.iter().format(","), posts.iter().format(","));
        format!("userId IN ({users}) AND blogId IN ({posts})")
    } else if users.len() * SHORTEST_LIST <= pairs.len() {
        let by_user = pairs.iter().copied().into_group_map().into_iter();
        let mut each = by_user.map(|(user, posts)| {
            format!("userId = {user} AND blogId IN ({})", posts.iter().format(","))
        });
        each.join(" OR ")
    } else {
        format!("(userId, blogId) IN ({})", tuples(pairs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_become_lists_only_where_those_name_no_other_pair() {
        assert_eq!(is_among(&[(7, 1), (8, 1)]), "userId IN (7,8) AND blogId IN (1)");
        assert_eq!(is_among(&[(7, 1), (8, 1), (7, 2)]), "(userId, blogId) IN ((7,1),(8,1),(7,2))");
        let feeds = is_among(&[1, 2, 3, 4, 5, 6, 7, 8].map(|post| (post / 5, post)));
        let each = ["userId = 0 AND blogId IN (1,2,3,4)", "userId = 1 AND blogId IN (5,6,7,8)"];
        assert_eq!(feeds.split(" OR ").sorted().collect_vec(), each);
    }
}
