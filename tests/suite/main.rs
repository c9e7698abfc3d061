//! The product from outside. One binary, so that it is linked once.

/// Runs each `async fn(Stack)` on every kind of stack.
macro_rules! on_every_stack {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use thumbup_tests::{Kind, Stack};

            on_every_stack!(@one $test, sqlite, Sqlite);
            on_every_stack!(@one $test, sqlite_journal, SqliteJournal);
            on_every_stack!(@one $test, mysql, Mysql);
            on_every_stack!(@one $test, mysql_journal, MysqlJournal);
            on_every_stack!(@one $test, postgres, Postgres);
            on_every_stack!(@one $test, postgres_journal, PostgresJournal);
        }
    )*};
    (@one $test:ident, $name:ident, $kind:ident) => {
        #[tokio::test]
        async fn $name() {
            super::$test(Stack::start(Kind::$kind).await).await;
        }
    };
}

mod access;
mod backup;
mod bad_requests;
mod bad_rows;
mod clients;
mod edge;
mod events;
mod faults;
mod freshness;
mod hot_keys;
mod idle;
mod lasting_faults;
mod leases;
mod library;
mod likes;
mod lists;
mod load_limits;
mod logins;
mod maintenance;
mod managed_redis;
mod manual;
mod mixed_data;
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
mod starting;
mod store;
mod stored;
mod tokens;
mod top;
mod transfer;
mod upgrade;
