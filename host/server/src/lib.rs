//! The like service: HTTP, the caches, the journal and the fleet. Internal: its API changes with any
//! release.
//!
//! It reaches the database only through `thumbup-store`, and Redis only through `thumbup-redis`. It
//! may also use `thumbup-cache`, `thumbup-core` and `thumbup-web`, and for `import` and `export` the
//! readers and the terminal of `thumbup-tools`.
//!
//! Imports point one way: `demo` -> `host` -> `http` -> `app` -> `erasure` and `guest_quotas` ->
//! `dashboard`, `edge` and `auth` -> `fleet`, `reactions` and `readiness` -> `targets`, `types` and
//! `deployment` -> `announcer` -> `amqp` -> `events` -> `settings` and `outbox` -> `journal` and `cache`.
//! `maintenance` stands on `deployment`, and that on `migration`.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

mod amqp;
mod announcer;
mod app;
mod auth;
mod batcher;
mod breaker;
mod cache;
mod clock;
mod dashboard;
mod demo;
mod deployment;
mod edge;
mod erased;
mod erasure;
mod error;
mod events;
mod fleet;
mod guest_quotas;
mod host;
mod http;
mod http_client;
mod journal;
mod key_names;
mod load_limiter;
pub mod maintenance;
mod metrics;
mod migration;
mod outbox;
mod reactions;
mod readiness;
mod request_id;
pub mod settings;
mod targets;
mod tasks;
mod throttled_warning;
mod tier;
mod trending;
mod types;

pub use self::auth::{ApiKey, PendingTrust, Trust};
pub use self::demo::Demo;
pub use self::host::Host;
pub use self::http::{serve_tool_metrics, serve_tool_page};
