//! The flags that say how a log is read, and what is asked of it.

use anyhow::{Context, ensure};

use super::access::{Requests, Template};
use super::condition::Condition;
use super::format::Format;
use super::header;
use super::query::{Clock, Query};
use crate::times::TimeOptions;

#[derive(Clone, clap::Args)]
#[group(skip)]
pub(crate) struct Options {
    /// What the files hold
    #[arg(long, value_name = "FORMAT", ignore_case = true, default_value = "lines")]
    #[arg(default_value_if("nginx_format", clap::builder::ArgPredicate::IsPresent, "access"))]
    pub(crate) format: Format,
    /// The log_format of an access log, as it stands in nginx.conf
    #[arg(long, value_name = "STRING", allow_hyphen_values = true)]
    pub(super) nginx_format: Option<Template>,
    /// The key, or several with commas: a column in csv; a path in jsonl (user.id); in access path,
    /// url, ip, user, method, status, bytes, referer, agent or any of the log's own names; in monitor
    /// key, command, client or db
    #[arg(long, value_name = "NAMES")]
    pub(super) field: Option<String>,
    /// Count only the lines for which this holds, such as 'status>=500' or 'path~^/api'; repeatable
    #[arg(long = "where", value_name = "EXPR")]
    conditions: Vec<Condition>,
    /// Count only lines from this time on: an age such as 5m, 10:05, or 2026-03-01T10:05:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Count only lines from before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// The field that has the time [default: one named like time or timestamp]
    #[arg(long, value_name = "NAME")]
    time_field: Option<String>,
    #[command(flatten)]
    times: TimeOptions,
    /// What separates the cells in csv, if that cannot be told from the file
    #[arg(long, value_name = "CHARACTER", value_parser = header::separator)]
    pub(super) separator: Option<u8>,
}

/// What a command wants of each event.
pub(crate) struct Needs {
    pub(crate) weight: Option<String>,
    pub(crate) decimal: Option<char>,
    pub(crate) times: bool,
    pub(crate) requests: Requests,
}

impl Options {
    /// Whether the keys are Redis's, and so have slots.
    pub(crate) fn has_redis_keys(&self) -> bool {
        self.format == Format::Monitor
            && self.field.as_ref().is_none_or(|field| field.eq_ignore_ascii_case("key"))
    }

    pub(super) fn has_span(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    pub(super) fn query(&self, needs: &Needs) -> anyhow::Result<Query<String>> {
        let has_times = needs.times || self.has_span();
        let is_lines = self.format == Format::Lines;
        ensure!(
            self.nginx_format.is_none() || self.format == Format::Access,
            "--nginx-format is for --format access"
        );
        ensure!(
            needs.weight.is_none() || !is_lines && self.format != Format::Monitor,
            "weights need --format access, csv or jsonl"
        );
        ensure!(
            !is_lines || self.field.is_none() && !has_times,
            "fields and times need --format access, csv, jsonl or monitor"
        );
        // In a table or JSON, an empty name stands for whichever field has the time.
        let (key, time) = match self.format {
            Format::Lines => (Some("line"), ""),
            Format::Monitor => (Some("key"), "time"),
            Format::Access if needs.requests == Requests::All => (Some("path"), "time"),
            Format::Access => (Some("url"), "time"),
            Format::Csv | Format::Jsonl => (None, ""),
        };
        let keys = self.field.as_deref().or(key).into_iter().flat_map(|names| names.split(','));
        let keys = keys.map(str::trim).filter(|name| !name.is_empty());
        let time = self.time_field.as_deref().unwrap_or(time);
        Ok(Query {
            keys: keys.map(Into::into).collect(),
            weight: needs.weight.clone(),
            decimal: needs.decimal,
            conditions: self.conditions.iter().map(|it| (it.field.clone(), it.clone())).collect(),
            clock: if has_times { Some((time.into(), self.clock()?)) } else { None },
        })
    }

    fn clock(&self) -> anyhow::Result<Clock> {
        let moment = |flag: &str, text: &Option<String>, default| match text {
            Some(text) => self.times.moment(text).with_context(|| {
                format!(
                    "{flag} takes an age such as 5m, a time such as 10:05, or 2026-03-01T10:05:00Z"
                )
            }),
            None => Ok(default),
        };
        let span =
            moment("--since", &self.since, i64::MIN)?..moment("--until", &self.until, i64::MAX)?;
        ensure!(!span.is_empty(), "--since is not before --until");
        Ok(Clock { spelling: self.times.clone(), span })
    }
}
