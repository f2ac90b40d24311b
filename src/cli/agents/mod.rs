//! The commands `chat` and `check`.

mod chat;
mod check;
mod show;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub(super) enum Command {
    Chat(Box<chat::Chat>),
    Check(check::Check),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Chat(chat) => chat.run(),
            Self::Check(check) => check.run(),
        }
    }
}
