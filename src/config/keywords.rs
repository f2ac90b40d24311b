//! Settings that a program gives by keyword, such as `max_tools=10` in Python. They rank as flags do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Arg, Args, Command, FromArgMatches};
use toml::Value;

use super::messages::{complaint, did_you_mean};
use super::serve::ServeArgs;
use super::sources::{settings, with_sources};
use super::{config_path, file, variable_behind};
use crate::error::{Error, ErrorKind, Result};

/// What the keywords leave open comes from the variables and the file, as for `run`. `config` names that file.
pub(crate) fn from_keywords(mut keywords: BTreeMap<String, Value>) -> Result<ServeArgs> {
    let wrong = |message: String| Error::new(ErrorKind::Setting, message);
    let settings = settings();
    let path = match keywords.remove("config") {
        Some(Value::String(path)) => Some(PathBuf::from(path)),
        Some(_) => return Err(wrong("`config` takes a file's path".to_owned())),
        None => config_path(&[]),
    };
    let values = path.map(|path| file::read(&path, &settings)).transpose()?.unwrap_or_default();
    let mut command = with_sources(ServeArgs::augment_args(Command::new("run")), &settings, &values);
    let known: Vec<(String, &Arg)> =
        settings.iter().filter_map(|setting| Some((setting.get_long()?.replace('-', "_"), setting))).collect();
    for (keyword, value) in keywords {
        let Some((_, setting)) = known.iter().find(|(name, _)| *name == keyword) else {
            let advice = did_you_mean(&keyword, known.iter().map(|(name, _)| name.as_str()));
            return Err(wrong(format!("`{keyword}` is no setting{advice}")));
        };
        let words = file::words_of(setting, value).map_err(|cause| wrong(format!("`{keyword}` {cause}")))?;
        command = command.mut_arg(setting.get_id(), |argument| {
            let argument = argument.env(None::<&'static str>);
            if words.is_empty() {
                argument.default_values(setting.get_default_values())
            } else {
                argument.default_values(words)
            }
        });
    }
    let matches = command.try_get_matches_from(["run"]);
    matches.and_then(|matches| ServeArgs::from_arg_matches(&matches)).map_err(|error| {
        let complaint = complaint(&error);
        wrong(variable_behind(&error, &[]).map(|name| format!("{name} has an {complaint}")).unwrap_or(complaint))
    })
}
