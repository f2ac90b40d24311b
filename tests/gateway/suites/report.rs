//! Shadow mode, `report` and `audit`. The page's test needs `chromium` or `google-chrome` on PATH.

mod audit;
mod bills;
mod input;
mod page;
mod shadow;
mod summary;

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::operations::output;
use crate::rig::gateway::toolsieve;

fn report(log: &Path, flags: &[&str]) -> String {
    output(toolsieve().arg("report").arg(log).args(flags))
}

fn figures(log: &Path, flags: &[&str]) -> Value {
    serde_json::from_str(&report(log, &[flags, &["--json"]].concat())).unwrap()
}

/// A request at `time` of day that opens a conversation, with 10,000 tokens of tools trimmed to 2,000.
pub fn record(time: &str, changes: Value) -> Value {
    let mut record = json!({
        "version": 1, "id": time, "time": format!("2026-03-01T{time}:00Z"), "format": "chat", "model": "gpt-5",
        "mode": "auto", "status": 200, "tokens": {"before": 10_000, "after": 2000},
        "layout": {"catalog": "c", "opening": time, "rest": 100, "fresh": 100, "caches": true},
        "usage": [{"input": 2100, "cached": 0, "written": 0, "output": 10}],
    });
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    record
}

pub fn log_of(lines: &[Value]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    std::fs::write(folder.path().join("usage-1.jsonl"), text).unwrap();
    folder
}
