//! Settings. Each is a flag, a `TOOLSIEVE_*` variable and a key of the TOML file, in that order of rank.

mod file;
mod keywords;
mod messages;
mod observe;
mod policy;
mod prices;
mod router;
mod serve;
mod state;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::error::ContextKind;
use clap::{Arg, ArgAction, ArgGroup, Args, Command, Parser};

pub(crate) use keywords::from_keywords;
pub(crate) use messages::did_you_mean;
use messages::{PREFIX, complaint};
pub(crate) use observe::{LogFormat, ObserveArgs, usage_folder};
pub(crate) use policy::PolicyArgs;
pub(crate) use prices::PriceArgs;
pub(crate) use router::RouterArgs;
pub(crate) use serve::ServeArgs;
pub(crate) use state::StateArgs;
pub(crate) use values::{address, count, positive_seconds, seconds, size};

use crate::error::{Error, ErrorKind, Result};
use crate::text::nearest;

/// Variables that are no flag of `serve`'s.
const OTHER_VARIABLES: [&str; 5] =
    [crate::mcp::PARENTS, "TOOLSIEVE_CACHE", "TOOLSIEVE_CONFIG", "TOOLSIEVE_LOG", "TOOLSIEVE_API_KEY"];

/// `run` takes these from its flags alone: a gateway that serves with the same settings has the ports.
const PORTS: [&str; 2] = ["listen", "metrics-listen"];

/// Flags of these groups are settings in every command that has them.
const SHARED_GROUPS: [&str; 4] = ["PolicyArgs", "PriceArgs", "RouterArgs", "StateArgs"];

/// The other settings that a command reads. A flag that is not listed is the command's own, even where `serve`
/// has one of the same name: `eval --learn` is not the gateway's `learn`.
fn settings_of(command: &str) -> &'static [&'static str] {
    match command {
        "audit" => &["pin", "max-tools"],
        "chat" => &["upstream", "text-tools"],
        "check" => &["registry"],
        "eval" => &["upstream"],
        "mcp" => &["client-key", "embed-wait", "learn", "usage-log", "usage-log-size"],
        "pull" => &["model", "runtime"],
        "report" => &["usage-log"],
        _ => &[],
    }
}

fn variable(flag: &str) -> String {
    format!("{PREFIX}{}", flag.to_uppercase().replace('-', "_"))
}

/// `serve` has every setting.
fn settings() -> Vec<Arg> {
    ServeArgs::augment_args(Command::new("serve")).get_arguments().cloned().collect()
}

/// Reads the command line, the environment and the configuration file. Exits on a bad flag, as clap does.
pub(crate) fn parse<T: Parser>(arguments: &[OsString]) -> Result<T> {
    let settings = settings();
    let path = config_path(arguments);
    let values = path.map(|path| file::read(&path, &settings)).transpose()?.unwrap_or_default();
    let matches = with_sources(T::command(), &settings, &values).try_get_matches_from(arguments);
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        match variable_behind(&error, arguments) {
            Some(name) => Error::new(ErrorKind::Setting, format!("{name} has an {}", complaint(&error))),
            None => error.exit(),
        }
    })
}

/// clap blames a flag for its variable's value.
fn variable_behind(error: &clap::Error, arguments: &[OsString]) -> Option<String> {
    error.get(ContextKind::InvalidValue)?;
    let blamed = error.get(ContextKind::InvalidArg)?.to_string();
    let flag = blamed.split([' ', '=']).next()?;
    let mut own = arguments.iter().map_while(|argument| argument.to_str().filter(|argument| *argument != "--"));
    let is_typed = own.any(|argument| argument.split('=').next() == Some(flag));
    Some(variable(flag.strip_prefix("--")?)).filter(|name| !is_typed && std::env::var_os(name).is_some())
}

/// The file's values become clap's defaults, so its name has to be known first.
fn config_path(arguments: &[OsString]) -> Option<PathBuf> {
    let own: Vec<_> = arguments.iter().take_while(|argument| *argument != "--").collect();
    let parted = own.windows(2).find(|pair| pair[0] == "--config").map(|pair| PathBuf::from(pair[1]));
    let joined = || own.iter().find_map(|argument| argument.to_str()?.strip_prefix("--config=")).map(PathBuf::from);
    parted
        .or_else(joined)
        .or_else(|| std::env::var_os("TOOLSIEVE_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from))
}

fn flags_that_are_settings(command: &Command, settings: &[Arg]) -> Vec<String> {
    let all = settings.iter().filter_map(Arg::get_long);
    let flags: Vec<&str> = match command.get_name() {
        "serve" => all.collect(),
        "run" => all.filter(|flag| !PORTS.contains(flag)).collect(),
        name => {
            let groups = command.get_groups().filter(|group| SHARED_GROUPS.contains(&group.get_id().as_str()));
            let members: Vec<_> = groups.flat_map(ArgGroup::get_args).collect();
            let shared = command.get_arguments().filter(|argument| members.contains(&argument.get_id()));
            shared.filter_map(Arg::get_long).chain(settings_of(name).iter().copied()).collect()
        }
    };
    flags.into_iter().map(str::to_owned).collect()
}

fn with_sources(command: Command, settings: &[Arg], values: &file::Values) -> Command {
    let read = flags_that_are_settings(&command, settings);
    let with_sources_of = |mut argument: Arg| {
        let is_setting = |flag: &&str| read.iter().any(|setting| setting == flag);
        let Some(flag) = argument.get_long().filter(is_setting).map(str::to_owned) else { return argument };
        if matches!(argument.get_action(), ArgAction::SetTrue) {
            argument = argument.value_parser(BoolishValueParser::new());
        }
        // Container files often set a variable to nothing, and mean it to be unset.
        if std::env::var_os(variable(&flag)).is_none_or(|value| !value.is_empty()) {
            argument = argument.env(variable(&flag)).hide_env(true);
        }
        match values.get(&flag) {
            Some(values) => argument.default_values(values.clone()).hide_default_value(true).required(false),
            None => argument,
        }
    };
    command.mut_args(with_sources_of).mut_subcommands(|subcommand| with_sources(subcommand, settings, values))
}

/// A variable with a slip in its name would otherwise do nothing, unnoticed.
pub(crate) fn warn_of_unknown_variables() {
    let known: Vec<String> =
        settings().iter().filter_map(Arg::get_long).map(variable).chain(OTHER_VARIABLES.map(str::to_owned)).collect();
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| name.starts_with(PREFIX) && !known.contains(name)) {
        let near = nearest(&name[PREFIX.len()..], known.iter().map(|known| &known[PREFIX.len()..]));
        tracing::warn!(
            "{name} is no setting{}",
            near.map(|near| format!("; did you mean {PREFIX}{near}?")).unwrap_or_default()
        );
    }
}
