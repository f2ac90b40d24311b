//! The settings of the router, which every command that selects tools shares.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::values;
use crate::embed::Runtime;
use crate::error::{Error, ErrorKind, Result};
use crate::provider::Provider;
use crate::registry::Registry;
use crate::routing::{Chooser, Embeddings, RouterOptions, RoutingSettings};
use crate::turn::Settings;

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
    /// Do not always send an agent's tools for asking, finishing, to-do lists, the shell and files
    #[arg(long)]
    no_standing_tools: bool,
    /// Let the LLM at this address help to choose the tools
    #[arg(long, value_name = "URL")]
    chooser_url: Option<String>,
    /// That LLM's model
    #[arg(long, value_name = "NAME")]
    chooser_model: Option<String>,
    /// Its format: chat, responses, anthropic, gemini, converse, invoke, vertex or ollama
    #[arg(long, value_name = "FORMAT", default_value = "chat")]
    chooser_format: String,
    /// Its API key; better set as TOOLSIEVE_CHOOSER_KEY
    #[arg(long, value_name = "KEY")]
    chooser_key: Option<String>,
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
    /// Reads the registry, and asks its servers for their tools.
    pub async fn load_registry(&self) -> Result<Option<Arc<Registry>>> {
        let Some(path) = &self.registry else { return Ok(None) };
        Ok(Some(Arc::new(Registry::load(path)?.with_servers_listed().await?)))
    }

    pub fn options(&self, registry: Option<Arc<Registry>>) -> Result<RouterOptions> {
        let runtime = match self.runtime {
            RuntimeName::Rten => Runtime::Rten,
            RuntimeName::Fastembed => Runtime::Fastembed,
        };
        Ok(RouterOptions {
            embeddings: self
                .model
                .as_ref()
                .map_or(Embeddings::Default(runtime), |name| Embeddings::named(name, runtime)),
            registry,
            pins: self.pin.clone(),
            max_tools: self.max_tools,
            token_budget: self.token_budget,
            no_standing_tools: self.no_standing_tools,
            chooser: self.chooser()?,
        })
    }

    /// For a command whose picks must not depend on the machine's speed. Loads the model, which blocks.
    pub fn settings(&self, registry: Option<Arc<Registry>>) -> Result<Settings> {
        Ok(self.options(registry)?.load(RoutingSettings::patient())?.into())
    }

    fn chooser(&self) -> Result<Option<Chooser>> {
        let (url, model) = match (&self.chooser_url, &self.chooser_model) {
            (None, None) => return Ok(None),
            (Some(url), Some(model)) => (url, model),
            _ => return Err(Error::new(ErrorKind::Setting, "--chooser-url and --chooser-model go together")),
        };
        let named = |error: Error| Error::caused(ErrorKind::Setting, "the chooser's settings", error);
        let mut provider = Provider::new(&self.chooser_format, url, model).map_err(named)?;
        if let Some(key) = &self.chooser_key {
            provider = provider.with_key(key).map_err(named)?;
        }
        let provider = provider.with_max_tokens(self.chooser_max_tokens as u64);
        let chooser = Chooser::new(provider).with_timeout(self.chooser_timeout);
        Ok(Some(if self.chooser_when == When::Always { chooser.always() } else { chooser }))
    }
}
