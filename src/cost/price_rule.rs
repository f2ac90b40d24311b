//! One rule of prices, as a flag or a file gives it.

use std::str::FromStr;
use std::time::Duration;

use globset::{GlobBuilder, GlobMatcher};

use super::price::Price;
use crate::error::{Error, ErrorKind};

type Version = (u32, u32);

/// `GLOB key=value…`. What it leaves out stays as it is by default.
#[derive(Debug, Clone)]
pub(crate) struct PriceRule {
    text: String,
    models: GlobMatcher,
    /// The oldest version that it is for.
    since: Option<Version>,
    values: Vec<(String, f64)>,
}

impl FromStr for PriceRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        const KEYS: [&str; 9] =
            ["since", "read", "write", "hour-write", "output", "minimum", "lifetime", "hits", "input"];
        let invalid = |cause: String| {
            Error::new(ErrorKind::Setting, format!("{cause}; a price looks like `my-model* read=0.1 write=1.25`"))
        };
        let mut words = text.split_whitespace();
        let pattern =
            words.next().filter(|word| !word.contains('=')).ok_or_else(|| invalid("no model is named".to_owned()))?;
        let models = GlobBuilder::new(pattern)
            .case_insensitive(true)
            .build()
            .map_err(|error| invalid(error.to_string()))?
            .compile_matcher();
        let pair = |word: &str| {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let key = KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(key));
            let key = key.ok_or_else(|| invalid(format!("`{word}` sets none of {}", KEYS.join(", "))))?;
            let value = value.parse::<f64>().ok().filter(|value| (0.0..1e9).contains(value));
            Ok((key.to_owned(), value.ok_or_else(|| invalid(format!("`{word}` needs a number, 0 or more")))?))
        };
        let values = words.clone().map(pair).collect::<Result<_, Error>>()?;
        let mut given =
            words.filter_map(|word| word.split_once('=')).filter(|(key, _)| key.eq_ignore_ascii_case("since"));
        let since = given
            .next_back()
            .map(|(_, value)| version(value).ok_or_else(|| invalid(format!("`{value}` is no version such as 4.5"))));
        Ok(Self { text: text.to_owned(), models, since: since.transpose()?, values })
    }
}

impl PriceRule {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A name without a version stands for the latest model.
    pub(super) fn is_for(&self, model: &str) -> bool {
        let name = model.rsplit('/').next().unwrap_or_default();
        let own = || version(name.trim_start_matches(|letter: char| !letter.is_ascii_digit()));
        self.models.is_match(model) && self.since.is_none_or(|since| own().is_none_or(|own| own >= since))
    }

    pub(super) fn apply(&self, mut price: Price) -> Price {
        for (key, value) in &self.values {
            match key.as_str() {
                "read" => price.read = *value,
                "write" => price.write = *value,
                "hour-write" => price.hour_write = Some(*value),
                "output" => price.output = *value,
                "minimum" => price.minimum = *value as u64,
                "lifetime" => price.lifetime = Duration::from_secs_f64(*value),
                "hits" => price.hits = value.min(1.0),
                "input" => price.input = Some(*value),
                _ => {}
            }
        }
        price
    }
}

/// The version that `text` opens with: `4.5`, or as in a name, `4-5-20251101`. A date is none.
fn version(text: &str) -> Option<Version> {
    let number = |text: &str| {
        let digits = text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len());
        Some((text[..digits].parse().ok().filter(|_| digits <= 2)?, digits))
    };
    let (major, length) = number(text)?;
    let minor = text[length..].strip_prefix(['.', '-']).and_then(number);
    Some((major, minor.map_or(0, |(minor, _)| minor)))
}
