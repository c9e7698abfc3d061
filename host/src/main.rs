//! The ThumbUp server and command line.
//!
//! Imports point one way: `commands` -> `http` and `maintenance` -> `app` -> `dashboard` and
//! `edge` -> `fleet` and `likes` -> `posts` and `deployment` -> `journal` and `cache` -> `redis` and
//! `db`.

mod app;
mod batcher;
mod breaker;
mod cache;
mod clock;
mod commands;
mod dashboard;
mod db;
mod deployment;
mod edge;
mod error;
mod fleet;
mod http;
mod ids;
mod journal;
mod likes;
mod maintenance;
mod metrics;
mod model;
mod posts;
mod redis;
mod settings;
mod trouble;

use std::process::ExitCode;

/// Requests are allocated on one thread and freed on another, which is slow in glibc.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::run().unwrap_or_else(|error| {
        eprintln!("error: {}", format!("{error:#}").replace(char::is_control, " "));
        ExitCode::from(2)
    })
}
