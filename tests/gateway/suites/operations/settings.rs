//! Flags, variables and the configuration file.

use std::process::Command;

use tempfile::TempDir;

use super::{assert_holds, complaint, logged, output, ran};
use crate::catalog::QUESTION;
use crate::client::Client;
use crate::provider::{PLAIN, Provider};
use crate::rig::each;
use crate::rig::gateway::{Gateway, serve, toolsieve};
use crate::rig::process::eventually;
use crate::wire::CHAT;

const MANUAL: &str = include_str!("../../../../docs/configuration.md");

fn with_file(folder: &TempDir, bytes: impl AsRef<[u8]>) -> Command {
    let path = folder.path().join("toolsieve.toml");
    std::fs::write(&path, bytes).unwrap();
    let mut command = serve(&[]);
    command.arg("--config").arg(path);
    command
}

#[test]
fn a_flag_outranks_a_variable_and_a_variable_the_file() {
    let (provider, folder) = (Provider::start(PLAIN), TempDir::new().unwrap());
    let file = format!(
        "\u{feff}version = 1\r\nUpstream = '{}'\r\n\r\nmodel = 'none'\r\nmode = 'Lossless'\r\nstate = 'kept'\r\nusage_log = 'log'\r\npin = ''\r\n",
        provider.url
    );
    let cases = [("", &[][..], "lossless"), ("off", &[], "off"), ("off", &["--mode", "per-turn"], "per-turn")];
    for (number, (variable, flags, mode)) in cases.into_iter().enumerate() {
        let gateway = Gateway::start(with_file(&folder, &file).env("TOOLSIEVE_MODE", variable).args(flags));
        Client::new(&gateway.url, CHAT).ask(QUESTION);
        // Paths start from the file's folder.
        let records = || logged(&folder.path().join("log"));
        eventually("the record", || records().len() > number);
        assert_eq!(records()[number]["mode"], mode);
    }
    assert!(folder.path().join("kept").is_dir());
}

#[test]
fn a_wrong_key_or_value_is_named_with_its_line_and_the_nearest_right_one() {
    let folder = TempDir::new().unwrap();
    let cases: [(&[u8], &[&str]); 9] = [
        (b"mode = 'auto'\nmax_tool = 5", &["toolsieve.toml: line 2", "`max_tool` is no setting", "`max-tools`?"]),
        (b"TOOLSIEVE_MODE = 'auto'", &["did you mean `mode`?"]),
        (b"\nmode = 'shadw'", &["line 2", "`mode`", "'shadw'", "similar value exists: 'shadow'"]),
        (b"max-body = 'lots'", &["`max-body`", "such as 65536"]),
        (b"mode = ['auto']", &["`mode` takes one value"]),
        (b"[router]\nmax-tools = 5", &["`router`", "under no heading"]),
        (b"max-tools = 5\nmax_tools = 6", &["is set twice"]),
        (b"version = 2", &["reads version 1"]),
        (b"\n\n# caf\xe9", &["line 3 is not UTF-8"]),
    ];
    each(cases, |(file, parts)| assert_holds(&complaint(&mut with_file(&folder, file)), parts));
}

#[test]
fn a_wrong_flag_or_variable_is_named_with_the_nearest_right_one() {
    assert_holds(&complaint(&mut serve(&["--max-tool", "5"])), &["'--max-tool'", "'--max-tools'"]);
    assert_holds(&complaint(toolsieve().arg("reprot")), &["'reprot'", "'report'"]);
    let typed = complaint(serve(&["--mode", "per_turn"]).env("TOOLSIEVE_MODE", "auto"));
    assert!(typed.contains("exists: 'per-turn'") && !typed.contains("TOOLSIEVE_MODE"), "{typed}");
    let cases = [
        ("TOOLSIEVE_MODE", "shadw", "exists: 'shadow'"),
        ("TOOLSIEVE_MAX_TOOLS", "-1", "1 or more"),
        ("TOOLSIEVE_LEARN", "maybe", "'maybe'"),
        ("TOOLSIEVE_LOG", "debgu", "did you mean `debug`?"),
        ("TOOLSIEVE_UPSTREM", "x", "did you mean TOOLSIEVE_UPSTREAM?"),
    ];
    each(cases, |(name, value, advice)| assert_holds(&ran(serve(&[]).env(name, value)).err, &[name, advice]));
}

#[test]
fn the_manual_lists_every_setting_with_its_default_and_no_other() {
    let help = output(toolsieve().args(["serve", "-h"]));
    let mut flags = Vec::new();
    for entry in help.split("\n      --").skip(1).filter(|entry| !entry.starts_with("config")) {
        let flag = entry.split_whitespace().next().unwrap();
        let row = MANUAL.lines().find(|line| line.starts_with(&format!("| `{flag}` |")));
        let row = row.unwrap_or_else(|| panic!("docs/configuration.md has no row for `{flag}`"));
        let default = entry.split_once("[default: ").and_then(|(_, rest)| rest.split(']').next());
        if let Some(default) = default.filter(|default| !default.contains(' ')) {
            assert_holds(row, &[&format!("| `{default}` |")]);
        }
        flags.push(flag);
    }
    let rows = MANUAL.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let mut rows: Vec<&str> = rows.filter(|name| name.starts_with(char::is_lowercase)).collect();
    rows.sort_unstable();
    flags.sort_unstable();
    assert_eq!(rows, flags);
}

#[test]
fn the_manuals_file_is_accepted() {
    let (provider, folder) = (Provider::start(PLAIN), TempDir::new().unwrap());
    let file = MANUAL.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let mut command = with_file(&folder, file);
    let gateway = Gateway::start(command.args(["--upstream", &provider.url, "--model", "none"]));
    assert!(!gateway.process.log().contains("WARN"));
}

#[test]
fn a_setting_reaches_only_the_commands_that_share_its_meaning() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("toolsieve.toml");
    std::fs::write(&file, "learn = true\nmodel = 'none'\nmax-tools = 2\n").unwrap();
    let arguments = ["eval", "benches/suite", "--json", "--no-baselines", "--conversations", "0", "--config"];
    let printed = output(toolsieve().args(arguments).arg(&file).env("TOOLSIEVE_LEARN", "1"));
    let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert!(!printed.contains("taught"));
    assert!(report["suites"][0]["scores"][0]["tools"].as_f64().unwrap() <= 2.0);
}
