//! The settings of the router, which every command that selects tools shares.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::values;
use crate::embed::{Encoder, Model, Runtime};
use crate::error::{Error, ErrorKind, Result};
use crate::provider::Provider;
use crate::registry::Registry;
use crate::select::Limits;
use crate::turn::{Chooser, Settings};

#[derive(Clone, Copy, ValueEnum)]
enum RuntimeName {
    Rten,
    Fastembed,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum When {
    Unsure,
    Always,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Router")]
pub(crate) struct RouterArgs {
    /// The embedding model: english (the default), multilingual, none, or a model's folder
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// What runs the model
    #[arg(long, value_enum, default_value = "rten", ignore_case = true)]
    runtime: RuntimeName,
    /// A TOML or JSON file of summaries, keywords, agents and prompt slots
    #[arg(long, value_name = "FILE")]
    pub registry: Option<PathBuf>,
    /// Always send the tools with this name or glob; may be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pin: Vec<String>,
    /// Pick at most this many tools [default: 15]
    #[arg(long, value_name = "N", value_parser = values::count)]
    max_tools: Option<usize>,
    /// Pick no more tools than fit into this many tokens
    #[arg(long, value_name = "TOKENS", value_parser = values::count)]
    token_budget: Option<usize>,
    /// Let the LLM at this address help to choose the tools
    #[arg(long, value_name = "URL")]
    chooser_url: Option<String>,
    /// That LLM's model
    #[arg(long, value_name = "NAME")]
    chooser_model: Option<String>,
    /// Its format: chat, responses, anthropic or gemini
    #[arg(long, value_name = "FORMAT", default_value = "chat")]
    chooser_format: String,
    /// Its API key; better set as TOOLSIEVE_CHOOSER_KEY
    #[arg(long, value_name = "KEY")]
    pub chooser_key: Option<String>,
    /// When to ask it; with `--model none`, always
    #[arg(long, value_enum, default_value = "unsure", ignore_case = true)]
    chooser_when: When,
    /// Bound its answer; a model that reasons first needs more
    #[arg(long, value_name = "TOKENS", default_value = "50", value_parser = values::count)]
    chooser_max_tokens: usize,
    /// How long to wait for it before the local ranking stands
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = values::positive_seconds)]
    chooser_timeout: Duration,
}

impl RouterArgs {
    pub fn load_registry(&self) -> Result<Option<Arc<Registry>>> {
        self.registry.as_ref().map(|path| Registry::load(path)?.listed().map(Arc::new)).transpose()
    }

    /// `None` for `--model none`.
    pub fn model(&self, registry: Option<&Registry>) -> Option<Model> {
        let name = self.model.as_deref().or(registry.and_then(Registry::model)).unwrap_or("english");
        let runtime = match self.runtime {
            RuntimeName::Rten => Runtime::Rten,
            RuntimeName::Fastembed => Runtime::Fastembed,
        };
        (!name.eq_ignore_ascii_case("none")).then(|| Model::new(name).with_runtime(runtime))
    }

    /// Loads the model, which blocks.
    pub fn settings(&self, registry: Option<Arc<Registry>>) -> Result<Settings> {
        let model = self.model(registry.as_deref());
        let max_tools =
            self.max_tools.or(registry.as_deref().and_then(Registry::max_tools)).unwrap_or(Limits::default().max_tools);
        Ok(Settings {
            chooser: self.chooser(model.is_none())?,
            encoder: model.map(|model| Encoder::load(&model).map(Arc::new)).transpose()?,
            pins: self.pin.iter().filter(|pin| !pin.trim().is_empty()).cloned().collect(),
            limits: Limits { max_tools, token_budget: self.token_budget, ..Limits::default() },
            registry,
            ..Settings::default()
        })
    }

    fn chooser(&self, is_alone: bool) -> Result<Option<Chooser>> {
        let (url, model) = match (&self.chooser_url, &self.chooser_model) {
            (None, None) => return Ok(None),
            (Some(url), Some(model)) => (url, model),
            _ => return Err(Error::new(ErrorKind::Setting, "--chooser-url and --chooser-model go together")),
        };
        let named = |error: Error| Error::new(ErrorKind::Setting, format!("the chooser's settings: {error}"));
        let provider = Provider::new(&self.chooser_format, url, model)
            .map_err(named)?
            .with_max_tokens(self.chooser_max_tokens as u64);
        let provider =
            self.chooser_key.iter().try_fold(provider, |provider, key| provider.with_key(key)).map_err(named)?;
        Ok(Some(Chooser::new(provider, is_alone || self.chooser_when == When::Always, self.chooser_timeout)))
    }
}
