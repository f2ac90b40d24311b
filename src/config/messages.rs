//! What is said of a wrong setting, wherever it was given.

use crate::text::nearest;

pub(super) const PREFIX: &str = "TOOLSIEVE_";

/// The end of a message about `typed`, which is none of `known`.
pub(crate) fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

/// What clap says of a value, on one line.
pub(super) fn complaint(error: &clap::Error) -> String {
    let said = error.to_string();
    let lines = said.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("For more"));
    lines.collect::<Vec<_>>().join(" ").trim_start_matches("error: ").to_owned()
}
