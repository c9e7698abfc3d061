//! The tools that find hot keys in any log or Redis: `top`, `watch` and `replay`. Internal: its API
//! changes with any release. `thumbup import` reads its files with the same readers, through `records`.
//!
//! It may use `thumbup-core` and `thumbup-redis`, and nothing of the like service. Imports point one
//! way: `commands` -> `sampling` and `simulation` -> `ranking` -> `formats` -> the rest.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

mod amount;
mod cache_model;
mod commands;
mod formats;
mod ranking;
mod sampling;
mod simulation;

pub mod times;

pub use self::commands::{replay, top, watch};
pub use self::formats::records;
