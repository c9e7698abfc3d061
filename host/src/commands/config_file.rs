//! Gives every setting its `THUMBUP_*` variable, and makes the configuration file's values the
//! defaults. clap then does the rest: the order of precedence, and checking each value.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command};
use ipnet::IpNet;
use itertools::Itertools;
use thumbup_server::settings::List;

/// The command that has every setting. Other commands' flags of the same name are settings too.
const SERVE: &str = "serve";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Parses the command line. Also gives the `THUMBUP_*` variables that mean nothing to `serve`.
pub(super) fn matches(command: Command) -> anyhow::Result<(ArgMatches, Vec<String>)> {
    let serve = command.find_subcommand(SERVE).expect("there is a serve command");
    let all =
        serve.get_arguments().chain(command.get_arguments()).filter(|it| it.get_id() != "config");
    let settings: BTreeMap<String, Arg> =
        all.map(|arg| (arg.get_id().to_string(), arg.clone())).collect();
    let with_settings = |defaults: &BTreeMap<String, String>| {
        let extend = |arg: Arg| {
            let name = arg.get_id().to_string();
            if !settings.contains_key(&name) {
                return arg;
            }
            // A value may be a password, so help never shows it.
            let arg = arg.env(variable(&name)).hide_env_values(true);
            match defaults.get(&name) {
                Some(value) => arg.default_value(value),
                None => arg,
            }
        };
        command.clone().mut_args(extend).mut_subcommands(|subcommand| subcommand.mut_args(extend))
    };

    let matches = parse(with_settings(&BTreeMap::new()))?;
    let is_serve = matches.subcommand_name() == Some(SERVE);
    let unknown = if is_serve { unknown_variables(&command, &settings)? } else { Vec::new() };
    let Some(file) = matches.get_one::<PathBuf>("config") else { return Ok((matches, unknown)) };
    let defaults = read(file, &settings).with_context(|| format!("{}", file.display()))?;
    Ok((parse(with_settings(&defaults))?, unknown))
}

fn variable(setting: &str) -> String {
    format!("THUMBUP_{}", setting.to_uppercase())
}

/// Only a near miss is refused, since other programs use such names too.
fn unknown_variables(
    command: &Command,
    settings: &BTreeMap<String, Arg>,
) -> anyhow::Result<Vec<String>> {
    let known = settings.keys().map(|name| variable(name)).collect_vec();
    let given = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let commands = command.get_subcommands().chain([command]);
    let declared = commands.flat_map(Command::get_arguments).filter_map(Arg::get_env).collect_vec();
    let is_others = |name: &str| declared.iter().any(|it| *it == name) || is_service_link(name);
    let ours = given.filter(|name| name.starts_with("THUMBUP_") && !is_others(name));
    let unknown = ours.filter(|name| !known.contains(name)).collect_vec();
    for name in &unknown {
        let bare = name.trim_end_matches("_URL");
        let is_near =
            |it: &&String| strsim::osa_distance(it, bare) <= 1 + usize::from(it.len() > 16);
        if let Some(meant) = known.iter().find(is_near) {
            bail!("unknown setting {name}; did you mean {meant}?");
        }
    }
    Ok(unknown)
}

/// Kubernetes sets these for a Service named `thumbup` or `thumbup-something`.
fn is_service_link(name: &str) -> bool {
    let words = name.split('_').collect_vec();
    matches!(words[..], [.., "PORT"] | [.., "SERVICE", "HOST"])
        || words.windows(3).any(|words| {
            matches!(words, ["SERVICE", "PORT", _] | ["PORT", _, "TCP" | "UDP" | "SCTP"])
        })
}

fn is_list(setting: &Arg) -> bool {
    let parsed = setting.get_value_parser().type_id();
    parsed == TypeId::of::<List<String>>() || parsed == TypeId::of::<List<IpNet>>()
}

fn parse(command: Command) -> anyhow::Result<ArgMatches> {
    command.try_get_matches().map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        | ErrorKind::DisplayVersion => error.exit(),
        _ => anyhow!(one_line(&error)),
    })
}

/// clap's cause and tips, without its "error:" and its usage text.
fn one_line(error: &clap::Error) -> String {
    let message = error.to_string();
    let cause = message
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    cause.flat_map(str::split_whitespace).skip(1).join(" ")
}

fn read(file: &Path, settings: &BTreeMap<String, Arg>) -> anyhow::Result<BTreeMap<String, String>> {
    ensure!(std::fs::metadata(file)?.len() <= MAX_FILE_BYTES, "the file is larger than 1 MiB");
    let text = std::fs::read_to_string(file)?;
    // The parser's own message quotes the line, which may hold a password.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;

    let mut values = BTreeMap::new();
    for (key, value) in table {
        let name = key.to_lowercase().replace('-', "_");
        let Some(setting) = settings.get(&name) else {
            bail!("unknown setting {key:?}; the settings are {}", settings.keys().join(", "));
        };
        let value = match value {
            toml::Value::String(text) => text,
            toml::Value::Array(items) if is_list(setting) => {
                let text = |item: &toml::Value| item.as_str().map_or(item.to_string(), Into::into);
                items.iter().map(text).join(",")
            }
            toml::Value::Array(_) | toml::Value::Table(_) => bail!("{key} takes a single value"),
            other => other.to_string(),
        };
        let alone = Command::new("").no_binary_name(true).arg(setting.clone());
        if let Err(error) =
            alone.try_get_matches_from([format!("--{}={value}", name.replace('_', "-"))])
        {
            bail!("{key}: {}", one_line(&error));
        }
        ensure!(values.insert(name, value).is_none(), "{key} is set twice");
    }
    Ok(values)
}
