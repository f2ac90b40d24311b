//! Every model's prices.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::price::Price;
use super::price_file;
use super::price_rule::PriceRule;
use crate::error::Result;
#[cfg(feature = "cli")]
use crate::wire::Usage;

static BUILT_IN: LazyLock<Arc<[PriceRule]>> = LazyLock::new(|| price_file::built_in().into());

/// A file's rules, and the user's over them. Of each, the first that is for a model counts.
#[derive(Debug, Clone)]
pub(crate) struct Prices([Arc<[PriceRule]>; 2]);

impl Prices {
    /// `file` replaces the built-in one.
    pub fn new(file: Option<&Path>, rules: Vec<PriceRule>) -> Result<Self> {
        let listed = file.map(price_file::read).transpose()?.map_or_else(|| Arc::clone(&BUILT_IN), Arc::from);
        Ok(Self([listed, rules.into()]))
    }

    pub fn of(&self, model: &str) -> Price {
        let matching = self.0.iter().filter_map(|rules| rules.iter().find(|rule| rule.is_for(model)));
        matching.fold(Price::default(), |price, rule| rule.apply(price))
    }

    /// Whether any rule is for `model`.
    #[cfg(feature = "cli")]
    pub fn knows(&self, model: &str) -> bool {
        self.0.iter().any(|rules| rules.iter().any(|rule| rule.is_for(model)))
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
        Self([Arc::clone(&BUILT_IN), Arc::default()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_gets_its_own_figures_and_a_newer_one_its_familys_latest() {
        let table = [
            ("claude-3-5-haiku-20241022", 0.1, 2048),
            ("claude-haiku-4-5-20251001", 0.1, 4096),
            ("claude-haiku-5-5", 0.1, 512),
            ("claude-opus-4-20250514", 0.1, 1024),
            ("us.anthropic.claude-opus-4-6-v1:0", 0.1, 4096),
            ("anthropic/claude-opus-4.7", 0.1, 2048),
            ("claude-opus-5-5", 0.05, 512),
            ("Claude-Opus-7", 0.05, 512),
            ("claude-fable-5", 0.1, 512),
            ("claude-mythos-5-2", 0.025, 512),
            ("claude-ballad-6", 0.1, 512),
            ("gpt-4o-mini", 0.5, 1024),
            ("gpt-oss-120b", 0.5, 1024),
            ("gpt-5.10", 0.1, 1024),
            ("gpt-6.1-sol", 0.05, 1024),
            ("gpt-9", 0.05, 1024),
            ("o3-2025-04-16", 0.25, 1024),
            ("o3-mini", 0.5, 1024),
            ("gemini-2.5-flash", 0.1, 2048),
            ("gemini-flash-latest", 0.05, 4096),
            ("deepseek-v4-pro", 0.033, 64),
            ("deepseek-v5", 0.02, 64),
            ("my-model", 0.5, 1024),
        ];
        for (model, read, minimum) in table {
            let price = Prices::default().of(model);
            assert_eq!((price.read, price.minimum), (read, minimum), "{model}");
        }
    }

    fn from_file(bytes: &[u8], rules: &[&str]) -> Result<Prices> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Prices::new(Some(file.path()), rules.iter().map(|rule| rule.parse().unwrap()).collect())
    }

    #[test]
    fn a_file_replaces_the_built_in_one_however_it_was_saved_and_flags_outrank_it() {
        let plain = "version = 1\nprices = [\n  \"mine-* since=2 read=0.2 write=2\",\n]\n";
        for text in [plain.to_owned(), format!("\u{feff}{}", plain.replace('\n', "\r\n")), plain.to_uppercase()] {
            let prices = from_file(text.as_bytes(), &["mine-3 write=3"]).unwrap();
            let figures = ["mine-1", "mine-2", "mine-3", "claude-opus-5-5"].map(|model| prices.of(model));
            assert_eq!(
                figures.map(|price| (price.read, price.write)),
                [(0.5, 1.0), (0.2, 2.0), (0.2, 3.0), (0.5, 1.0)]
            );
        }
    }

    #[test]
    fn a_mistake_in_a_file_is_named_with_its_line() {
        let table = [
            ("prices = [\n\"a read=1\",\n\"b raed=1\"]", "line 3: `raed=1` sets none of"),
            ("prices = [\"a read=0,1\"]", "line 1: `read=0,1` needs a number"),
            ("prices = [\"a since=2026\"]", "line 1: `2026` is no version"),
            ("prices = []\nversion = 2", "line 2: this toolsieve reads version 1"),
            ("\nprice = []", "line 2: `price` is none of"),
            ("\nprices = 3", "line 2: expected `prices = ["),
            ("", "line 1: expected `prices = ["),
        ];
        for (text, complaint) in table {
            let message = from_file(text.as_bytes(), &[]).unwrap_err().to_string();
            assert!(message.contains(complaint), "{message}");
        }
    }
}
