//! Settings. Each is a flag, a `TOOLSIEVE_*` variable and a key of the TOML file, in that order of rank.

mod again;
mod clouds;
mod file;
mod keywords;
mod messages;
mod observe;
mod policy;
mod prices;
mod router;
mod serve;
mod sources;
mod state;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;
use clap::error::ContextKind;

pub(crate) use again::Configuration;
pub(crate) use keywords::from_keywords;
pub(crate) use messages::did_you_mean;
use messages::{PREFIX, complaint};
pub(crate) use observe::{LogFormat, ObserveArgs, usage_folder};
pub(crate) use policy::PolicyArgs;
pub(crate) use prices::PriceArgs;
pub(crate) use router::RouterArgs;
pub(crate) use serve::ServeArgs;
use sources::{settings, variable, with_sources};
pub(crate) use state::StateArgs;
pub(crate) use values::{address, count, positive_seconds, seconds, size};

use crate::error::{Error, ErrorKind, Result};
use crate::text::nearest;

/// Variables that are no flag of `serve`'s.
const OTHER_VARIABLES: [&str; 5] =
    [crate::mcp::PARENTS, "TOOLSIEVE_CACHE", "TOOLSIEVE_CONFIG", "TOOLSIEVE_LOG", "TOOLSIEVE_API_KEY"];

/// Reads the command line, the environment and the configuration file. Exits on a bad flag, as clap does.
pub(crate) fn parse<T: Parser>(arguments: &[OsString]) -> Result<(T, Configuration)> {
    let settings = settings();
    let path = config_path(arguments);
    let values = path.as_ref().map(|path| file::read(path, &settings)).transpose()?.unwrap_or_default();
    let matches = with_sources(T::command(), &settings, &values).try_get_matches_from(arguments);
    let parsed = matches.and_then(|matches| T::from_arg_matches(&matches));
    parsed.map(|parsed| (parsed, Configuration::new(T::command(), arguments, path, values))).map_err(|error| {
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

/// A variable with a slip in its name would otherwise do nothing, unnoticed.
pub(crate) fn warn_of_unknown_variables() {
    let known: Vec<String> = settings()
        .iter()
        .filter_map(clap::Arg::get_long)
        .map(variable)
        .chain(OTHER_VARIABLES.map(str::to_owned))
        .collect();
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| name.starts_with(PREFIX) && !known.contains(name)) {
        let near = nearest(&name[PREFIX.len()..], known.iter().map(|known| &known[PREFIX.len()..]));
        tracing::warn!(
            "{name} is no setting{}",
            near.map(|near| format!("; did you mean {PREFIX}{near}?")).unwrap_or_default()
        );
    }
}
