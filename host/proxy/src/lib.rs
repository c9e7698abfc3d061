//! `thumbup proxy`: a Redis proxy that answers hot reads from memory. Internal: its API changes with
//! any release. `docs/reference/proxy.md` has its promises, and each module the reasons for its design.
//!
//! It may use `thumbup-cache`, `thumbup-core`, `thumbup-redis` and the labels of `thumbup-tools`, and
//! nothing of the like service. Imports point one way: `server` -> `session` -> `shared` -> `report`,
//! `cache` and `upstream` -> the rest.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

mod budget;
mod buffers;
mod cache;
mod command;
mod listener;
mod reason;
mod report;
mod resp;
mod server;
mod session;
mod settings;
mod shared;
mod upstream;
mod versions;

pub use self::listener::Listener;
pub use self::server::Proxy;
pub use self::settings::Settings;
