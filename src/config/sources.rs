//! Which flags of a command are settings, and so also read a variable and the file.

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgGroup, Args, Command};

use super::file;
use super::messages::PREFIX;
use super::serve::ServeArgs;

/// `run` takes these from its flags alone: a gateway that serves with the same settings has the ports.
const PORTS: [&str; 2] = ["listen", "metrics-listen"];

/// Flags of these groups are settings in every command that has them.
const SHARED_GROUPS: [&str; 4] = ["PolicyArgs", "PriceArgs", "RouterArgs", "StateArgs"];

/// The other settings that a command reads. A flag that is not listed is the command's own, even where `serve`
/// has one of the same name: `eval --learn` is not the gateway's `learn`.
fn settings_of(command: &str) -> &'static [&'static str] {
    match command {
        "audit" => &["pin", "max-tools"],
        "chat" => &["upstream", "text-tools"],
        "check" => &["registry"],
        "eval" => &["upstream"],
        "mcp" => &["client-key", "embed-wait", "learn", "usage-log", "usage-log-size"],
        "pull" => &["model", "runtime"],
        "explain" | "report" => &["usage-log"],
        _ => &[],
    }
}

pub(super) fn variable(flag: &str) -> String {
    format!("{PREFIX}{}", flag.to_uppercase().replace('-', "_"))
}

/// `serve` has every setting.
pub(super) fn settings() -> Vec<Arg> {
    ServeArgs::augment_args(Command::new("serve")).get_arguments().cloned().collect()
}

fn flags_that_are_settings(command: &Command, settings: &[Arg]) -> Vec<String> {
    let all = settings.iter().filter_map(Arg::get_long);
    let flags: Vec<&str> = match command.get_name() {
        "serve" => all.collect(),
        "run" => all.filter(|flag| !PORTS.contains(flag)).collect(),
        name => {
            let groups = command.get_groups().filter(|group| SHARED_GROUPS.contains(&group.get_id().as_str()));
            let members: Vec<_> = groups.flat_map(ArgGroup::get_args).collect();
            let shared = command.get_arguments().filter(|argument| members.contains(&argument.get_id()));
            shared.filter_map(Arg::get_long).chain(settings_of(name).iter().copied()).collect()
        }
    };
    flags.into_iter().map(str::to_owned).collect()
}

pub(super) fn with_sources(command: Command, settings: &[Arg], values: &file::Values) -> Command {
    let read = flags_that_are_settings(&command, settings);
    let with_sources_of = |mut argument: Arg| {
        let is_setting = |flag: &&str| read.iter().any(|setting| setting == flag);
        let Some(flag) = argument.get_long().filter(is_setting).map(str::to_owned) else { return argument };
        if matches!(argument.get_action(), ArgAction::SetTrue) {
            argument = argument.value_parser(BoolishValueParser::new());
        }
        // Container files often set a variable to nothing, and mean it to be unset.
        if std::env::var_os(variable(&flag)).is_none_or(|value| !value.is_empty()) {
            argument = argument.env(variable(&flag)).hide_env(true);
        }
        match values.get(&flag) {
            Some(values) => argument.default_values(values.clone()).hide_default_value(true).required(false),
            None => argument,
        }
    };
    command.mut_args(with_sources_of).mut_subcommands(|subcommand| with_sources(subcommand, settings, values))
}
