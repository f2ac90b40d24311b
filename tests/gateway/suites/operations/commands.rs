//! Help, completions and `model pull`.

use std::process::Command;

use tempfile::TempDir;

use super::{assert_holds, complaint, output};
use crate::provider::{PLAIN, Provider};
use crate::rig::each;
use crate::rig::gateway::toolsieve;

/// Every command that has none beneath it, with its help.
fn helps(path: Vec<String>) -> Vec<(Vec<String>, String)> {
    let help = output(toolsieve().args(&path).arg("--help"));
    let Some((_, listed)) = help.split_once("Commands:\n") else { return vec![(path, help)] };
    let names = listed.lines().map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    names.flat_map(|name| helps([&path[..], &[name.to_owned()]].concat())).collect()
}

#[test]
fn every_command_has_examples_and_they_use_only_its_flags() {
    let helps = helps(Vec::new());
    assert!(helps.iter().any(|(path, _)| path == &["model", "pull"]));
    for (path, help) in helps {
        let (reference, examples) = help.split_once("\nExample").unwrap_or_else(|| panic!("{path:?} has no example"));
        let own: Vec<&str> =
            examples.lines().filter(|line| line.contains(&format!("toolsieve {}", path.join(" ")))).collect();
        assert!(!own.is_empty(), "{path:?}");
        let words = own.iter().flat_map(|line| line.split_whitespace().take_while(|word| *word != "--"));
        words.filter(|word| word.starts_with("--")).for_each(|flag| assert_holds(reference, &[flag]));
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    each(["bash", "zsh", "fish", "powershell"], |shell| {
        assert_holds(&output(toolsieve().args(["completions", shell])), &["report", "metrics-listen"]);
    });
    let script = output(toolsieve().args(["completions", "bash"]));
    let file = tempfile::NamedTempFile::new().unwrap();
    let trial = "COMP_WORDS=(toolsieve serve --mode sh); COMP_CWORD=3; _toolsieve toolsieve sh --mode; echo $COMPREPLY";
    std::fs::write(&file, script + trial).unwrap();
    assert_eq!(output(Command::new("bash").arg(file.path())), "shadow\n");
}

#[test]
fn a_pulled_model_works_where_nothing_can_be_downloaded() {
    let folder = output(toolsieve().args(["model", "pull"]));
    let (hub, cache) = (Provider::start(PLAIN), TempDir::new().unwrap());
    let offline = |arguments: &[&str]| {
        let mut command = toolsieve();
        command.args(arguments).env("HF_ENDPOINT", &hub.url).env("TOOLSIEVE_CACHE", cache.path());
        command
    };
    let tools = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/tools.json");
    let picks = output(&mut offline(&["route", "--model", folder.trim(), "--tools", tools, "Do I need an umbrella?"]));
    assert!(picks.contains("close in meaning"), "{picks}");
    assert_eq!(hub.count(), 0);
    assert_holds(&complaint(&mut offline(&["model", "pull"])), &["cannot download", "HF_ENDPOINT"]);
    assert_holds(&complaint(&mut offline(&["model", "pull", "englsh"])), &["`englsh`", "`english`"]);
}
