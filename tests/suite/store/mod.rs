//! The store's conformance suite: every operation, the same on every engine.

/// Runs each `async fn(Fixture)` on every engine. A new engine needs only a line here.
macro_rules! on_every_engine {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use thumbup_tests::{Database, Engine};

            on_every_engine!(@one $test, sqlite, Sqlite);
            on_every_engine!(@one $test, mysql, Mysql);
                        on_every_engine!(@one $test, postgres, Postgres);
        }
    )*
        /// One after another, since a cluster is slow to start.
        #[tokio::test]
        async fn on_vitess() {
            let database = std::sync::Arc::new(thumbup_tests::Database::start(thumbup_tests::Engine::Vitess).await);
            $(
                eprintln!(stringify!($test));
                database.clear().await;
                $test(crate::store::fixture::Fixture::new(database.clone()).await).await;
            )*
        }
    };
    (@one $test:ident, $name:ident, $engine:ident) => {
        #[tokio::test]
        async fn $name() {
            let database = Database::start(Engine::$engine).await;
            super::$test(crate::store::fixture::Fixture::new(database).await).await;
        }
    };
}

mod erasure;
mod fixture;
mod journal;
mod reactions;
mod records;
mod targets;
mod trending;

pub use fixture::now_ms;
