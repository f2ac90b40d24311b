//! The TOML configuration file.

use std::collections::BTreeMap;
use std::path::Path;

use clap::{Arg, ArgAction, Command};
use toml::{Spanned, Value};

use super::messages::{PREFIX, complaint, did_you_mean};
use super::observe::is_off;
use crate::error::{Error, ErrorKind, Result};
use crate::text::read_file;

const VERSION: i64 = 1;

/// The values of each flag.
pub(super) type Values = BTreeMap<String, Vec<String>>;

pub(super) fn read(path: &Path, settings: &[Arg]) -> Result<Values> {
    let text = read_file(path, ErrorKind::Setting)?;
    let at = |offset: usize, message: String| {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        Error::new(ErrorKind::Setting, format!("{}: line {line}: {message}", path.display()))
    };
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(&text)
        .map_err(|error| at(error.span().map_or(0, |span| span.start), error.message().to_owned()))?;
    let mut values = Values::new();
    for (key, value) in table {
        let (offset, flag) = (key.span().start, key.get_ref().trim().to_lowercase().replace('_', "-"));
        if flag == "version" {
            (value.as_integer().or_else(|| value.as_str()?.trim().parse().ok()) == Some(VERSION))
                .then_some(())
                .ok_or_else(|| at(offset, format!("this toolsieve reads version {VERSION}")))?;
            continue;
        }
        let Some(setting) = settings.iter().find(|setting| setting.get_long() == Some(&flag)) else {
            let advice = match value {
                Value::Table(_) => "; settings stand at the top of the file, under no heading".to_owned(),
                _ => {
                    let typed = flag.strip_prefix(&PREFIX.to_lowercase().replace('_', "-")).unwrap_or(&flag);
                    did_you_mean(typed, settings.iter().filter_map(Arg::get_long))
                }
            };
            return Err(at(offset, format!("`{key}` is no setting{advice}")));
        };
        let mut words = words_of(setting, value).map_err(|cause| at(offset, format!("`{key}` {cause}")))?;
        for word in words.iter_mut().filter(|word| is_path(&flag, word)) {
            let home = word.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
            *word = home.unwrap_or_else(|| path.with_file_name("").join(&word)).display().to_string();
        }
        if values.insert(flag, words).is_some() {
            return Err(at(offset, format!("`{key}` is set twice")));
        }
    }
    values.retain(|_, words| !words.is_empty());
    Ok(values)
}

/// A relative path in the file starts from the file's folder.
fn is_path(flag: &str, word: &str) -> bool {
    match flag {
        "registry" | "price-file" => true,
        "state" => !word.contains("://"),
        "usage-log" => !is_off(Path::new(word)),
        // A name on fastembed's list has a slash too.
        "model" => word.starts_with(['.', '~']),
        _ => false,
    }
}

/// `value` as it would be typed, once the flag has accepted it.
pub(super) fn words_of(setting: &Arg, value: Value) -> Result<Vec<String>, String> {
    let items = match value {
        Value::Array(items) if matches!(setting.get_action(), ArgAction::Append) => items,
        single => vec![single],
    };
    let word = |item| match item {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Array(_) | Value::Table(_) => Err("takes one value".to_owned()),
        other => Ok(other.to_string()),
    };
    let mut words: Vec<String> = items.into_iter().map(word).collect::<Result<_, _>>()?;
    // As with a variable, nothing means unset.
    words.retain(|word| !word.is_empty());
    let mut alone = Arg::new("value").long(setting.get_long().unwrap_or_default().to_owned()).ignore_case(true);
    alone = alone.value_delimiter(setting.get_value_delimiter());
    alone = match setting.get_action() {
        ArgAction::SetTrue => alone.value_parser(clap::builder::BoolishValueParser::new()),
        _ => alone.value_parser(setting.get_value_parser().clone()),
    };
    for word in &words {
        let flag = format!("--{}={word}", setting.get_long().unwrap_or_default());
        let parsed = Command::new("").no_binary_name(true).arg(alone.clone()).try_get_matches_from([flag]);
        parsed.map_err(|error| format!("has an {}", complaint(&error)))?;
    }
    Ok(words)
}
