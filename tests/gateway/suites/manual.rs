//! The README and the manual: their commands run, their Rust runs, and their links lead somewhere.

mod snippets;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use tempfile::TempDir;

use super::operations::output;
use super::sdks::python;
use crate::catalog::{QUESTION, picked};
use crate::client::Client;
use crate::provider::{CACHING, Provider};
use crate::rig::gateway::{Gateway, toolsieve};
use crate::rig::{each, turn};
use crate::wire::CHAT;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|file| file.unwrap().path());
    docs.filter(|path| path.extension().unwrap() == "md").chain([Path::new(ROOT).join("README.md")]).collect()
}

fn blocks(page: &Path, language: &str) -> Vec<String> {
    let block = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    block.captures_iter(&std::fs::read_to_string(page).unwrap()).map(|found| found[1].to_owned()).collect()
}

/// A new user's shell in a copy of the checkout, where every provider's address is the scripted one's.
fn shell(home: &Path, provider: &Provider, script: &str) -> Command {
    let script = Regex::new(r"https?://[\w.:-]+").unwrap().replace_all(script, provider.url.as_str());
    let script = script.replace("9464", "0").replace("--limit 20", "--limit 2 --yes");
    let (binary, mut shell) = (toolsieve(), Command::new("bash"));
    for (name, value) in binary.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    let folders = [PathBuf::from(binary.get_program()), python()].map(|path| path.parent().unwrap().to_owned());
    let path = format!("{}:{}:{}", folders[0].display(), folders[1].display(), std::env::var("PATH").unwrap());
    let cache = std::env::var_os("TOOLSIEVE_CACHE").map_or(dirs::cache_dir().unwrap().join("toolsieve"), PathBuf::from);
    shell.args(["-ec", &script]).current_dir(home).env("PATH", path).env("HOME", home).env("TOOLSIEVE_CACHE", cache);
    shell.env("TOOLSIEVE_STATE", home.join("state")).env("TOOLSIEVE_LISTEN", "127.0.0.1:0");
    shell.env("TOOLSIEVE_UPSTREAM", &provider.url).env("OPENAI_API_KEY", "sk-test");
    shell
}

#[test]
fn every_command_of_toolsieve_runs() {
    let builds = ["cargo ", "pip ", "curl ", "scripts/", "benches/", "fuzz/", "SOAK_"];
    each(pages(), |page| {
        let (provider, home) = (Provider::start(CACHING), TempDir::new().unwrap());
        for folder in ["benches", "examples", "registry"] {
            symlink(Path::new(ROOT).join(folder), home.path().join(folder)).unwrap();
        }
        let folders = "mkdir -p state .local/share/bash-completion/completions .zfunc .config/fish/completions";
        output(&mut shell(home.path(), &provider, &format!("{folders}; cp examples/agent.py examples/tools.json .")));
        let commands =
            blocks(&page, "sh").concat().replace("\\\n", "").replace("cargo run --release -- ", "toolsieve ");
        let mut exports = String::new();
        for line in commands.lines().filter(|line| !builds.iter().any(|start| line.starts_with(start))) {
            let line = line.replace("./my-model", "\"$(toolsieve model pull)\"");
            if line.starts_with("export ") {
                exports += &format!("{line}\n");
            } else if line.contains("toolsieve serve") {
                let mut gateway = Gateway::start(&mut shell(home.path(), &provider, &format!("exec env {line}")));
                let mut client = Client::new(&gateway.url, CHAT);
                turn(&provider, &mut client, QUESTION, &[picked()][..usize::from(!line.contains("--chooser"))]);
                gateway.process.terminate();
                assert!(gateway.process.succeeds());
            } else {
                output(&mut shell(home.path(), &provider, &format!("{exports}{line}")));
            }
        }
    });
}

#[test]
fn every_block_of_rust_is_among_the_snippets() {
    let bare = |code: &str| {
        let lines = code.lines().filter(|line| !line.starts_with("use "));
        lines
            .collect::<String>()
            .replace([' ', ','], "")
            .replace("\"http://localhost:8080\"", "&url")
            .replace("\"mcp.json\"", "&file")
    };
    let snippets = bare(include_str!("manual/snippets.rs"));
    for block in pages().iter().flat_map(|page| blocks(page, "rust")) {
        assert!(snippets.contains(&bare(&block)), "no test runs this:\n{block}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let slug = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    each(pages(), |page| {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{}", &found[0]);
            if let Some(anchor) = found.get(2) {
                let text = std::fs::read_to_string(target).unwrap();
                assert!(
                    text.lines().any(|line| line.starts_with('#') && slug(line) == anchor.as_str()),
                    "{}",
                    &found[0]
                );
            }
        }
    });
}
