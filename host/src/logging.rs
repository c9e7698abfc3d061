//! The log.

use clap::ValueEnum;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    /// One object on each line
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogLevel {
    Error,
    Warn,
    Info,
}

pub(crate) fn start(level: LogLevel, format: LogFormat) {
    let level = match level {
        LogLevel::Error => tracing::Level::ERROR,
        LogLevel::Warn => tracing::Level::WARN,
        LogLevel::Info => tracing::Level::INFO,
    };
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false);
    let log = log.with_writer(std::io::stderr).with_ansi(false);
    // The brokers' clients log several lines for each failure that they also return.
    let quiet = Targets::new()
        .with_default(level)
        .with_targets(["lapin", "rocketmq"].map(|client| (client, LevelFilter::OFF)));
    match format {
        LogFormat::Text => log.finish().with(quiet).init(),
        LogFormat::Json => {
            log.json().flatten_event(true).finish().with(quiet).init();
            std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        }
    }
}
