//! The command `completions`.

use std::io::Write;

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

/// Print a shell's completions
#[derive(Args)]
#[command(after_help = "\
Examples:
  toolsieve completions bash > ~/.local/share/bash-completion/completions/toolsieve
  toolsieve completions zsh > ~/.zfunc/_toolsieve
  toolsieve completions fish > ~/.config/fish/completions/toolsieve.fish")]
pub(super) struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut toolsieve: Command) -> Result<()> {
        // Written straight to a closed pipe, it would panic.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut toolsieve, "toolsieve", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
