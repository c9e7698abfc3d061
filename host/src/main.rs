//! The `thumbup` binary: flags, configuration and start-up.
//!
//! The work is done by `thumbup-server`, `thumbup-admin`, `thumbup-proxy` and `thumbup-tools`. Each
//! declares the settings that it reads, and this crate makes one command line of them.

mod commands;
mod logging;

use std::process::ExitCode;

/// Requests are allocated on one thread and freed on another, which is slow in glibc.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // RocketMQ's client brings a second provider, and rustls then chooses none.
    #[expect(deprecated, reason = "ring has nothing post-quantum, but needs no CMake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    commands::run().unwrap_or_else(|error| {
        thumbup_terminal::note(format!("error: {error:#}"));
        ExitCode::from(commands::FAILED)
    })
}
