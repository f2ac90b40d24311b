//! What tokens cost, as multiples of an uncached input token.

use std::str::FromStr;
use std::time::Duration;

use globset::{GlobBuilder, GlobMatcher};

use crate::error::{Error, ErrorKind};
use crate::wire::Usage;

/// The first that matches a model counts. These follow the providers' price lists of December 2026.
const DEFAULTS: [&str; 9] = [
    "*claude*fable* read=0.025 write=1.25",
    "*claude*-5[-.]5* read=0.05 write=1.25",
    "*claude* read=0.1 write=1.25",
    "*gpt-{5.6,5.7,5.8,5.9,6,7}* read=0.1 write=1.25 lifetime=1800",
    "*gpt-5* read=0.1",
    "*gpt-4.1* read=0.25",
    // Gemini's implicit cache promises no hit.
    "*gemini-2* read=0.1 minimum=2048 hits=0.5",
    "*gemini* read=0.1 minimum=4096 hits=0.5",
    "*deepseek* read=0.1 minimum=64 lifetime=3600",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Price {
    pub read: f64,
    pub write: f64,
    pub output: f64,
    /// A shorter prompt is not cached.
    pub minimum: u64,
    pub lifetime: Duration,
    /// The share of the hits that are due which a plan may count on.
    pub hits: f64,
    /// Of a million uncached input tokens, in the user's currency, where the user gives it.
    pub input: Option<f64>,
}

impl Default for Price {
    fn default() -> Self {
        let lifetime = Duration::from_secs(300);
        Self { read: 0.5, write: 1.0, output: 5.0, minimum: 1024, lifetime, hits: 1.0, input: None }
    }
}

impl Price {
    pub fn without_cache(self) -> Self {
        Self { read: 1.0, write: 1.0, ..self }
    }

    /// With the price of a read raised by the hits that will not come.
    pub fn expected(self) -> Self {
        Self { read: self.hits * self.read + (1.0 - self.hits) * self.write, hits: 1.0, ..self }
    }

    /// What one call cost, in uncached input tokens.
    pub fn of(&self, usage: &Usage) -> f64 {
        let cached = usage.cached.unwrap_or(0);
        let plain = usage.input.saturating_sub(cached).saturating_sub(usage.written);
        plain as f64 + self.read * cached as f64 + self.write * usage.written as f64 + self.output * usage.output as f64
    }
}

/// `GLOB key=value…`. What it leaves out stays as it is by default.
#[derive(Debug, Clone)]
pub(crate) struct PriceRule {
    text: String,
    models: GlobMatcher,
    values: Vec<(String, f64)>,
}

impl FromStr for PriceRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        const KEYS: [&str; 7] = ["read", "write", "output", "minimum", "lifetime", "hits", "input"];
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
        Ok(Self { text: text.to_owned(), models, values: words.map(pair).collect::<Result<_, Error>>()? })
    }
}

impl PriceRule {
    pub fn text(&self) -> &str {
        &self.text
    }

    fn apply(&self, mut price: Price) -> Price {
        for (key, value) in &self.values {
            match key.as_str() {
                "read" => price.read = *value,
                "write" => price.write = *value,
                "output" => price.output = *value,
                "minimum" => price.minimum = *value as u64,
                "lifetime" => price.lifetime = Duration::from_secs_f64(*value),
                "hits" => price.hits = value.min(1.0),
                _ => price.input = Some(*value),
            }
        }
        price
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Prices([Vec<PriceRule>; 2]);

impl Prices {
    pub fn new(rules: Vec<PriceRule>) -> Self {
        Self([DEFAULTS.iter().filter_map(|rule| rule.parse().ok()).collect(), rules])
    }

    pub fn of(&self, model: &str) -> Price {
        let matching = self.0.iter().filter_map(|rules| rules.iter().find(|rule| rule.models.is_match(model)));
        matching.fold(Price::default(), |price, rule| rule.apply(price))
    }

    /// Whether any rule is for `model`.
    #[cfg(feature = "cli")]
    pub fn knows(&self, model: &str) -> bool {
        self.0.iter().flatten().any(|rule| rule.models.is_match(model))
    }

    /// What a call to another `model` cost, in uncached input tokens at the price `main`. The two models'
    /// tokens count alike unless both have a price in money.
    #[cfg(feature = "cli")]
    pub fn beside(&self, main: &Price, model: &str, usage: &Usage) -> f64 {
        let own = self.of(model);
        own.of(usage) * own.input.zip(main.input.filter(|input| *input > 0.0)).map_or(1.0, |(own, main)| own / main)
    }
}

impl Default for Prices {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}
