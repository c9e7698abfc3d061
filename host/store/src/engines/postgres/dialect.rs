//! The SQL of PostgreSQL 13 and later.
//!
//! It has no index hints. Instead, the driver's settings make the planner take the index that gives
//! a statement's order, whatever the statistics say; they know nothing of a post that has just gone
//! viral.

use std::time::Duration;

use super::calls;
use crate::engine::{Batches, Bulk, Catalog, Dialect, Lock, on_conflict_update};

pub(super) static DIALECT: Dialect = Dialect {
    name: "postgres",
    writers: 8,
    max_idle: Some(Duration::from_secs(10)),
    pipelines: true,
    begin: "BEGIN ISOLATION LEVEL READ COMMITTED",
    // Behind a pooler a connection has no process of its own, so any slow write of this role counts.
    slow_commits: Some(
        "SELECT 1 FROM pg_stat_activity WHERE usename = session_user AND state = 'active' \
         AND backend_xid IS NOT NULL AND query_start < now() - interval '1 second'",
    ),
    // Unlike FOR UPDATE, this lets an application's foreign key to the row be checked.
    for_update: " FOR NO KEY UPDATE",
    skip_locked: " FOR NO KEY UPDATE SKIP LOCKED",
    // Those who share a row's lock pass one who waits for it, for ever. A table's lock has a queue.
    lock_setup: |select, lock| match lock {
        Lock::Shared => format!("LOCK TABLE thumbup_setup IN ROW SHARE MODE; {select}"),
        Lock::Exclusive => format!("LOCK TABLE thumbup_setup IN EXCLUSIVE MODE; {select}"),
    },
    count: "thumbCount",
    user_table: "\"user\"",
    datetime: |seconds| format!("to_timestamp({seconds})"),
    // Another program may store `infinity`.
    unix_seconds: |column| {
        format!(
            "(CASE WHEN isfinite({column}) THEN floor(date_part('epoch', {column}))::bigint END)"
        )
    },
    time_as_text: |column| format!("replace({column}::text, '+00', '')"),
    by_primary_key: "",
    by_index: |_| String::new(),
    join_in_order: "JOIN",
    now: "date_part('epoch', clock_timestamp())::bigint",
    batches: Batches {
        read: calls::read,
        cross: calls::cross,
        lock: calls::lock,
        write: calls::write,
        blind: Some(calls::blind),
    },
    on_conflict: on_conflict_update,
    bulk: Bulk {
        begin_snapshot: &[
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            "SET LOCAL idle_in_transaction_session_timeout = 0",
        ],
        tuning: &[],
        longest_transaction: Duration::ZERO,
        presence: Some((
            "SET LOCAL synchronous_commit = off; INSERT INTO thumbup_presence VALUES (1, now()) \
             ON CONFLICT (id) DO UPDATE SET seen = now()",
            "SELECT COUNT(*) FROM thumbup_presence WHERE seen > now() - interval '3 seconds'",
        )),
    },
    catalog: Catalog {
        // No release has had format 1 on PostgreSQL.
        migrations: ["", include_str!("2.sql"), include_str!("3.sql")],
        views: &[],
        migration_rights: "the rights of the schema's owner",
        rehearsal: &["ALTER TABLE thumbup_pulse RESET (fillfactor)"],
        type_in_name: "split_part(name, ':', 1)",
        runs_scripts: true,
        // IF NOT EXISTS would need the right to create a schema even where there is one.
        lock: Some(
            "SET LOCAL lock_timeout = '1h'; \
             SELECT pg_advisory_xact_lock(hashtext('thumbup ' || current_setting('thumbup.schema'))); \
             SET LOCAL lock_timeout = '3s'; \
             DO $$ BEGIN \
             IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = current_setting('thumbup.schema')) \
             THEN EXECUTE format('CREATE SCHEMA %I', current_setting('thumbup.schema')); END IF; \
             END $$; SELECT 1",
        ),
        unlock: &[],
        find_table: FIND_RELATION,
        find_index: FIND_RELATION,
        list_columns: "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute \
             JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace \
             WHERE nspname = current_setting('thumbup.schema') AND relname = ? \
             AND attnum > 0 AND NOT attisdropped",
        identity: Some(
            "SELECT oid || ' ' || 'thumbup_setup'::regclass::oid FROM pg_database WHERE datname = current_database()",
        ),
        add_index: |name, table, columns| {
            vec![format!("CREATE INDEX {name} ON {table} ({columns})")]
        },
        objections: "SELECT 'it needs PostgreSQL 13 or later' \
             WHERE current_setting('server_version_num')::int < 130000 \
             UNION ALL SELECT 'the database has the encoding ' || getdatabaseencoding() || \
             ', and needs UTF8' WHERE getdatabaseencoding() <> 'UTF8' \
             UNION ALL SELECT 'in the table `thumb`, createTime is not a timestamptz' \
             FROM pg_attribute JOIN pg_class c ON c.oid = attrelid \
             JOIN pg_namespace n ON n.oid = relnamespace \
             WHERE nspname = current_setting('thumbup.schema') AND relname = 'thumb' \
             AND attname = 'createtime' AND atttypid <> 'timestamptz'::regtype \
             UNION ALL SELECT format('the role %I has no right to use the schema %I; grant it USAGE', \
             current_user, nspname) FROM pg_namespace \
             WHERE nspname = current_setting('thumbup.schema') AND NOT has_schema_privilege(oid, 'USAGE') \
             UNION ALL SELECT format('there is no schema %I, and the role %I may not create one; as \
             the owner of the database, run GRANT %2$I TO %3$I; \
             CREATE SCHEMA %1$I AUTHORIZATION %2$I', name, current_user, pg_get_userbyid(datdba)) \
             FROM current_setting('thumbup.schema') AS name, pg_database \
             WHERE datname = current_database() AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = name) \
             AND NOT has_database_privilege(current_database(), 'CREATE')",
        warnings: "SELECT 'PostgreSQL has ' || name || ' off, so a crash can lose likes that it \
             has confirmed' FROM unnest(ARRAY['synchronous_commit', 'fsync']) AS name \
             WHERE current_setting(name) = 'off' \
             UNION ALL SELECT 'PostgreSQL has autovacuum off, so removed likes pile up' \
             WHERE current_setting('autovacuum') = 'off'",
    },
};

const FIND_RELATION: &str = "SELECT 1 FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
                             WHERE nspname = current_setting('thumbup.schema') AND relname = ?";
