//! The product from outside. One binary, so that it is linked once.

/// Runs each `async fn(Stack)` on every kind of stack.
macro_rules! on_every_stack {
    ($($test:ident),* $(,)?) => {$(
        on_every_kind!($test, async |kind| super::$test(thumbup_tests::Stack::start(kind).await).await);
    )*};
    (@one $test:ident, $name:ident, $kind:ident) => {
        #[tokio::test]
        async fn $name() {
            super::$test(Stack::start(Kind::$kind).await).await;
        }
    };
}

/// Runs an `async fn(Kind)` for every kind of stack.
macro_rules! on_every_kind {
    ($test:ident) => {
        on_every_kind!($test, super::$test);
    };
    ($test:ident, $run:expr) => {
        mod $test {
            on_every_kind!(@each $run; sqlite Sqlite, sqlite_journal SqliteJournal, mysql Mysql,
                mysql_journal MysqlJournal, postgres Postgres, postgres_journal PostgresJournal);
        }
    };
    (@each $run:expr; $($name:ident $kind:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            ($run)(thumbup_tests::Kind::$kind).await;
        }
    )*};
}

/// Runs each `async fn(Stack)` on each engine, with `--ack database`.
macro_rules! on_each_engine {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use thumbup_tests::{Kind, Stack};

            on_every_stack!(@one $test, sqlite, Sqlite);
            on_every_stack!(@one $test, mysql, Mysql);
            on_every_stack!(@one $test, postgres, Postgres);
        }
    )*};
}

mod access;
mod backup;
mod bad_requests;
mod bad_rows;
mod clients;
mod copies;
mod edge;
mod events;
mod failover;
mod fault_plans;
mod freshness;
mod hot_keys;
mod idle;
mod lasting_faults;
mod leases;
mod library;
mod likes;
mod lists;
mod live;
mod load_limits;
mod logins;
mod maintenance;
mod managed_redis;
mod manual;
mod mixed_data;
mod moderation;
mod mysql_urls;
mod operation;
mod postgres;
mod posts;
mod proxy;
mod reactions;
mod reads;
mod recovery;
mod released_routes;
mod reply_budget;
mod restarts;
mod rude_clients;
mod security;
mod sign_in;
mod sqlite;
mod starting;
mod store;
mod stored;
mod tokens;
mod top;
mod transfer;
mod vitess;
