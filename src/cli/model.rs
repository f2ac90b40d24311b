//! The command `model pull`.

use std::io::Write;

use anyhow::{Result, ensure};
use clap::Subcommand;

use super::terminal;
use crate::embed::{Model, Runtime};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Download a model, check that it runs, and print its folder
    #[command(after_help = "\
For a machine without internet, copy the printed folder there and give it as --model.

Examples:
  toolsieve model pull
  toolsieve model pull multilingual
  TOOLSIEVE_CACHE=/opt/toolsieve toolsieve model pull")]
    Pull {
        /// english or multilingual [default: the setting `model`]
        name: Option<String>,
        #[arg(long, hide = true, default_value = "english")]
        model: String,
        /// What is to run the model
        #[arg(long, default_value = "rten", value_parser = ["rten", "fastembed"], ignore_case = true)]
        runtime: String,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        let Self::Pull { name, model, runtime } = self;
        let name = name.unwrap_or(model);
        ensure!(!name.eq_ignore_ascii_case("none"), "the model is `none`, so there is nothing to download");
        let runtime = if runtime.eq_ignore_ascii_case("fastembed") { Runtime::Fastembed } else { Runtime::Rten };
        let model = Model::new(name).with_runtime(runtime);
        model.load()?.embed("a trial")?;
        Ok(writeln!(terminal::stdout(), "{}", model.pull()?.display())?)
    }
}
