//! What it takes to adopt and run a gateway: its logs, its metrics, its settings and its commands.

mod commands;
mod explain;
mod metrics;
#[cfg(unix)]
mod run;
mod settings;
mod traces;
mod usage_log;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::rig::Rig;
use crate::rig::gateway::toolsieve;
use crate::rig::process::eventually;

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn ran(command: &mut Command) -> Ran {
    let output = command.output().expect("the command runs");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

/// The output of a command that must succeed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let Ran { code, out, err } = ran(command);
    assert_eq!(code, Some(0), "{err}");
    out
}

/// The complaint of a command that must refuse.
#[track_caller]
pub fn complaint(command: &mut Command) -> String {
    let Ran { code, out, err } = ran(command);
    assert!(matches!(code, Some(1 | 2)) && out.is_empty(), "{code:?}: {out}{err}");
    err
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text:.6000}");
    }
}

/// The output of a command that reads the gateway's state folder.
#[track_caller]
pub fn told(rig: &Rig, arguments: &[&str]) -> String {
    output(toolsieve().args(arguments).env("TOOLSIEVE_STATE", &rig.state))
}

pub fn log_files(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub fn log_text(folder: &Path) -> String {
    log_files(folder).iter().filter_map(|file| std::fs::read_to_string(file).ok()).collect()
}

/// The records of the usage log in `folder`, in order.
pub fn logged(folder: &Path) -> Vec<Value> {
    let text = log_text(folder);
    let mut records: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    records.retain(|line| line["id"].is_string());
    records.sort_by_key(|record| record["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    records
}

/// The gateway's records, once there are `count`.
#[track_caller]
pub fn records(rig: &Rig, count: usize) -> Vec<Value> {
    let folder = rig.state.join("usage");
    eventually("the usage log", || logged(&folder).len() >= count);
    let records = logged(&folder);
    assert_eq!(records.len(), count);
    records
}
