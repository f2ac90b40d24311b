//! A file of prices: the built-in one, or a user's.

use std::collections::BTreeMap;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::price_rule::PriceRule;
use crate::error::{Error, ErrorKind, Result};
use crate::text::read_file;

const BUILT_IN: &str = include_str!("prices.toml");
const VERSION: &str = "1";

/// A mistake, and the byte at which it stands.
type Mistake = (usize, String);

pub(super) fn built_in() -> Vec<PriceRule> {
    // A test holds it to being readable.
    parse(BUILT_IN).unwrap_or_default()
}

pub(super) fn read(path: &Path) -> Result<Vec<PriceRule>> {
    let text = read_file(path, ErrorKind::Setting)?;
    parse(&text).map_err(|(offset, cause)| {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        Error::new(ErrorKind::Setting, format!("{}: line {line}: {cause}", path.display()))
    })
}

fn parse(text: &str) -> Result<Vec<PriceRule>, Mistake> {
    let table = DeTable::parse(text);
    let table = table.map_err(|error| (error.span().map_or(0, |span| span.start), error.message().to_owned()))?;
    let mut values = BTreeMap::new();
    for (key, value) in table.get_ref() {
        let name = key.get_ref().trim().to_lowercase();
        if !["version", "date", "prices"].contains(&name.as_str()) {
            return Err((key.span().start, format!("`{name}` is none of `version`, `date` and `prices`")));
        }
        if values.insert(name.clone(), value).is_some() {
            return Err((key.span().start, format!("`{name}` is set twice")));
        }
    }
    let is_ours = |version: &&&Spanned<DeValue>| text[version.span()].trim_matches(['"', '\'', ' ']) == VERSION;
    if let Some(other) = values.get("version").filter(|version| !is_ours(version)) {
        return Err((other.span().start, format!("this toolsieve reads version {VERSION}")));
    }
    let no_list = |offset| (offset, "expected `prices = [\"my-model* read=0.1 write=1.25\"]`".to_owned());
    let prices = values.get("prices").ok_or_else(|| no_list(0))?;
    let rule = |rule: &Spanned<DeValue>| {
        let (offset, text) = (rule.span().start, rule.get_ref().as_str());
        text.ok_or_else(|| no_list(offset))?.parse().map_err(|error: Error| (offset, error.to_string()))
    };
    prices.get_ref().as_array().ok_or_else(|| no_list(prices.span().start))?.iter().map(rule).collect()
}
