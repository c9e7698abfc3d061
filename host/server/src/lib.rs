//! The like service. Internal: its API changes with any release.
//!
//! `http` has the routes, credentials and limits. It calls `service`, which reads through `tiers` and
//! writes to the store or the `journal`. `delivery` tells other systems what has changed, and `observe`
//! watches the traffic. `app` puts these together for a `host`.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

mod app;
mod delivery;
mod demo;
mod gate;
mod host;
mod http;
mod journal;
mod observe;
mod service;
pub mod settings;
mod tiers;

pub use self::demo::Demo;
pub use self::host::Host;
pub use self::http::credentials::{ApiKey, PendingTrust, Trust};
pub use self::http::{serve_tool_metrics, serve_tool_page};
