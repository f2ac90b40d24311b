//! The report's page in Chromium: light, dark and narrow. Names and prompts stay text, there and in a terminal.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{log_of, record, report};
use crate::suites::operations::{assert_holds, output};

const NAME: &str = "<img src=x onerror=alert(1)>\"'\u{1b}[2J{{7*7}}";
const PROMPT: &str = "明天下雨吗 <script>document.title='taken' // for now";

/// Shows the page in three frames, and writes down what became of it in each.
const HARNESS: &str = r#"<!doctype html><meta charset="utf-8">
<iframe src="report.html" style="width: 1200px; color-scheme: light"></iframe>
<iframe src="report.html" style="width: 1200px; color-scheme: dark"></iframe>
<iframe src="report.html" style="width: 340px; color-scheme: light"></iframe>
<script>
onload = () => document.body.textContent = "seen:" + encodeURIComponent(JSON.stringify(Array.from(frames, frame => {
  const all = selector => [...frame.document.querySelectorAll(selector)];
  const linear = value => value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4;
  const light = colour => colour.match(/\d+/g).slice(0, 3).map(linear).reduce((sum, value, at) => sum + value * [0.2126, 0.7152, 0.0722][at], 0.05);
  const card = light(frame.getComputedStyle(all("section")[0]).backgroundColor);
  const inks = all("section *").map(element => light(frame.getComputedStyle(element).color));
  const root = frame.document.documentElement;
  return {
    dark: card < 0.5,
    contrast: Math.min(...inks.map(ink => Math.max(ink / card, card / ink))),
    overflow: root.scrollWidth - root.clientWidth,
    scrolling: all(".scroll").filter(box => box.scrollWidth > box.clientWidth).length,
    foreign: all("script, img, link, a, [src], [onerror]").length,
    bars: all(".chart i").filter(bar => bar.offsetHeight > 0 && bar.offsetWidth > 0).map(bar => bar.className).join(),
    title: frame.document.title,
    text: frame.document.body.innerText,
  };
}))) + ":end";
</script>"#;

fn hostile_log() -> TempDir {
    let offered = json!([{"name": NAME, "server": "<b>", "tokens": 90}, {"name": "x".repeat(300), "tokens": 50}]);
    let request = json!(["/v1/chat/completions", {"messages": [{"role": "user", "content": PROMPT}]}]);
    let direct = json!([{"input": 10_100, "cached": 0, "written": 0, "output": 10}]);
    let repeat = json!({"called": [NAME], "difference": "tools"});
    let verification = json!({"trimmed": ["<u>"], "direct": repeat, "control": repeat, "silently_missed": [NAME]});
    let makeup = json!({"system": 1_234_567, "history": 7_654_321, "results": {NAME: 400}});
    let layout = json!({"catalog": "c", "opening": "o", "rest": 100, "fresh": 100, "caches": true, "makeup": makeup});
    log_of(&[
        record("10:00", json!({"format": "verify", "verification": verification})),
        record("10:01", json!({"format": "verify", "verification": {"skipped": "server-tools"}})),
        json!({"version": 1, "catalog": "c", "offered": offered}),
        record("10:00", json!({"called": [NAME], "missed": [NAME], "request": request, "reason": "<i>"})),
        record("10:01", json!({"layout": layout})),
        record("10:02", json!({"mode": "shadow", "model": "<svg onload=alert(1)>", "usage": direct})),
    ])
}

fn chromium() -> Command {
    let is_there = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    Command::new(
        ["chromium", "chromium-browser", "google-chrome"].into_iter().find(is_there).expect("Chromium on PATH"),
    )
}

#[test]
fn the_page_is_legible_in_light_dark_and_narrow_and_runs_nothing() {
    let log = hostile_log();
    let page = report(log.path(), &["--html"]);
    assert!(!page.contains("://") && !page.contains("url("), "the page needs nothing else");
    std::fs::write(log.path().join("report.html"), page).unwrap();
    std::fs::write(log.path().join("harness.html"), HARNESS).unwrap();
    let mut browser = chromium();
    browser.args(["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    browser.arg(format!("--user-data-dir={}", log.path().join("profile").display()));
    let dump = output(browser.arg(log.path().join("harness.html")));
    let encoded = dump.split_once("seen:").and_then(|(_, rest)| rest.split_once(":end")).expect("the harness ran").0;
    let url = reqwest::Url::parse(&format!("data:?{encoded}")).unwrap();
    let seen: Vec<Value> = serde_json::from_str(&url.query_pairs().next().unwrap().0).unwrap();

    assert_eq!(seen.iter().map(|frame| &frame["dark"]).collect::<Vec<_>>(), [false, true, false]);
    for frame in seen {
        assert!(frame["contrast"].as_f64().unwrap() >= 4.5, "{}", frame["contrast"]);
        assert_eq!([&frame["overflow"], &frame["scrolling"], &frame["foreign"]], [0, 0, 0]);
        assert_eq!([&frame["bars"], &frame["title"]], ["gain,loss,shadow", "toolsieve report"]);
        let name = NAME.replace('\u{1b}', "\\u{1b}");
        assert_holds(frame["text"].as_str().unwrap(), &[&name, PROMPT, "<b>", "<svg onload", "1 request cost more"]);
        assert_holds(
            frame["text"].as_str().unwrap(),
            &["tools silently missed", "too few to tell", "<u>", "server-tools", "7,654,321"],
        );
    }
}

#[test]
fn a_name_neither_steers_the_terminal_nor_breaks_out_of_its_flag() {
    let text = report(hostile_log().path(), &[]);
    assert!(!text.contains('\u{1b}'));
    assert_holds(&text, &[r#"--pin='<img src=x onerror=alert(1)>"'\''\u{1b}[[]2J[{][{]7[*]7[}][}]'"#]);
}
