//! Gives every setting its `THUMBUP_*` variable, and makes the configuration file's values the
//! defaults. clap then does the rest: the order of precedence, and checking each value.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use ipnet::IpNet;
use itertools::Itertools;
use thumbup_server::settings::List;

/// The command that has the service's settings. Other commands' flags of the same name are settings too.
const SERVE: &str = "serve";
/// It has settings of its own.
const PROXY: &str = "proxy";
/// Begins the ids of the proxy's settings whose flags the service has too, with another meaning.
const PROXY_PREFIX: &str = "proxy_";
const MAX_FILE_BYTES: u64 = 1 << 20;

type Settings = BTreeMap<String, Arg>;

/// Parses the command line. Also gives a warning for each `THUMBUP_*` variable that has no effect.
pub(super) fn matches(command: Command) -> anyhow::Result<(ArgMatches, Vec<String>)> {
    let [service, proxy] = [SERVE, PROXY].map(|name| settings_of(&command, name));
    let settings_for = |name: &str| if name == PROXY { &proxy } else { &service };
    let with_settings = |defaults: &BTreeMap<String, String>| {
        let extend = |command: Command| {
            let settings = settings_for(command.get_name());
            command.mut_args(|arg| match settings.contains_key(arg.get_id().as_str()) {
                true => as_setting(arg, defaults),
                false => arg,
            })
        };
        extend(command.clone()).mut_subcommands(extend)
    };

    let matches = parse(with_settings(&BTreeMap::new()))?;
    let name = matches.subcommand_name().unwrap_or_default();
    let settings = settings_for(name);
    let warnings = match name {
        SERVE => unused_variables(&command, settings, &proxy)?,
        PROXY => unused_variables(&command, settings, &service)?,
        _ => Vec::new(),
    };
    let Some(file) = matches.get_one::<PathBuf>("config") else { return Ok((matches, warnings)) };
    let defaults = read(file, settings, &service).with_context(|| format!("{}", file.display()))?;
    Ok((parse(with_settings(&defaults))?, warnings))
}

fn settings_of(command: &Command, name: &str) -> Settings {
    let own = command.find_subcommand(name).expect("there is such a command").get_arguments();
    let all = own.chain(command.get_arguments()).filter(|it| it.get_id() != "config");
    all.map(|arg| (arg.get_id().to_string(), arg.clone())).collect()
}

fn as_setting(arg: Arg, defaults: &BTreeMap<String, String>) -> Arg {
    let name = arg.get_id().to_string();
    // A value may be a password, so help never shows it.
    let arg = arg.env(variable(&name)).hide_env_values(true);
    match defaults.get(&name) {
        Some(value) => arg.default_value(value),
        None => arg,
    }
}

fn variable(setting: &str) -> String {
    format!("THUMBUP_{}", setting.to_uppercase())
}

/// Only a near miss is refused, since other programs use such names too. `others` are the settings of the
/// other command that may run in the same environment.
fn unused_variables(
    command: &Command,
    settings: &Settings,
    others: &Settings,
) -> anyhow::Result<Vec<String>> {
    let [known, of_others] =
        [settings, others].map(|it| it.keys().map(|it| variable(it)).collect_vec());
    let given = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect_vec();
    let commands = command.get_subcommands().chain([command]);
    let declared = commands.flat_map(Command::get_arguments).filter_map(Arg::get_env).collect_vec();
    let is_others = |name: &str| declared.iter().any(|it| *it == name) || is_service_link(name);
    let ours = given.iter().filter(|name| name.starts_with("THUMBUP_") && !is_others(name));
    let mut warnings = Vec::new();
    for name in ours.filter(|name| !known.contains(name)) {
        let (bare, own) = (name.trim_end_matches("_URL"), name.replacen('_', "_PROXY_", 1));
        let is_near =
            |it: &&String| strsim::osa_distance(it, bare) <= 1 + usize::from(it.len() > 16);
        if known.contains(&own) {
            let warning = format!("{name} is ignored here; the proxy takes {own}");
            warnings.extend((!given.contains(&own)).then_some(warning));
        } else if of_others.contains(name) {
            continue;
        } else if let Some(meant) = known.iter().find(is_near) {
            bail!("unknown setting {name}; did you mean {meant}?");
        } else {
            warnings.push(format!("{name} is not a setting, and is ignored"));
        }
    }
    Ok(warnings)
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
    matches!(setting.get_action(), ArgAction::Append)
        || parsed == TypeId::of::<List<String>>()
        || parsed == TypeId::of::<List<IpNet>>()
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

/// Of the service's file, the proxy takes only the settings that they share.
fn read(
    file: &Path,
    settings: &Settings,
    service: &Settings,
) -> anyhow::Result<BTreeMap<String, String>> {
    ensure!(std::fs::metadata(file)?.len() <= MAX_FILE_BYTES, "the file is larger than 1 MiB");
    let text = std::fs::read_to_string(file)?;
    // The parser's own message quotes the line, which may hold a password.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;

    let name_of = |key: &str| key.to_lowercase().replace('-', "_");
    let id_of = |name: &str| {
        [name.into(), format!("{PROXY_PREFIX}{name}")]
            .into_iter()
            .find(|id| settings.contains_key(id))
    };
    let is_foreign = table.keys().map(|key| name_of(key)).any(|it| id_of(&it).is_none());
    let mut values = BTreeMap::new();
    for (key, value) in table {
        let name = name_of(&key);
        if is_foreign && service.contains_key(&name) && !settings.contains_key(&name) {
            continue;
        }
        let Some(name) = id_of(&name) else {
            let names = settings.keys().map(|id| id.trim_start_matches(PROXY_PREFIX));
            bail!("unknown setting {key:?}; the settings are {}", names.sorted().join(", "));
        };
        let setting = &settings[&name];
        let value = match value {
            toml::Value::String(text) => text,
            toml::Value::Array(items) if is_list(setting) => {
                let text = |item: &toml::Value| item.as_str().map_or(item.to_string(), Into::into);
                let is_patterns = matches!(setting.get_action(), ArgAction::Append);
                if is_patterns && items.is_empty() {
                    continue;
                }
                items
                    .iter()
                    .map(text)
                    .map(|it| if is_patterns { it.replace(',', "\\,") } else { it })
                    .join(",")
            }
            toml::Value::Array(_) | toml::Value::Table(_) => bail!("{key} takes a single value"),
            other => other.to_string(),
        };
        let alone = Command::new("").no_binary_name(true).arg(setting.clone());
        if let Some(flag) = setting.get_long()
            && let Err(error) = alone.try_get_matches_from([format!("--{flag}={value}")])
        {
            bail!("{key}: {}", one_line(&error));
        }
        ensure!(values.insert(name, value).is_none(), "{key} is set twice");
    }
    Ok(values)
}
