//! The commands for adopting and running a gateway.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use super::{Cli, audit, model, report, run};

#[derive(Subcommand)]
pub(super) enum Command {
    Run(Box<run::Run>),
    Report(report::Report),
    Audit(audit::Audit),
    /// Look after embedding models
    #[command(subcommand)]
    Model(model::Command),
    /// Print a shell's completions
    #[command(after_help = "\
Examples:
  toolsieve completions bash > ~/.local/share/bash-completion/completions/toolsieve
  toolsieve completions zsh > ~/.zfunc/_toolsieve
  toolsieve completions fish > ~/.config/fish/completions/toolsieve.fish")]
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Run(run) => return run.run(),
            Self::Report(report) => report.run()?,
            Self::Audit(audit) => audit.run()?,
            Self::Model(command) => command.run()?,
            Self::Completions { shell } => {
                // Written straight to a closed pipe, it would panic.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "toolsieve", &mut script);
                std::io::stdout().write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
