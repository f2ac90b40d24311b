//! `toolsieve run`. Every provider's upstream is on loopback, by a variable or by a flag.

use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{assert_holds, complaint, logged, output, ran};
use crate::catalog::{self, QUESTION, picked};
use crate::provider::{CACHING, PLAIN, Provider, Step};
use crate::rig::each;
use crate::rig::gateway::toolsieve;
use crate::rig::process::Process;
use crate::suites::sdks::python;

struct Setting {
    provider: Provider,
    state: TempDir,
}

impl Setting {
    fn new() -> Self {
        Self { provider: Provider::start(CACHING), state: TempDir::new().unwrap() }
    }

    fn run(&self, arguments: &[&str]) -> Command {
        let (mut command, url) = (toolsieve(), &self.provider.url);
        for other in ["OPENAI_API_BASE", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE", "GEMINI_API_BASE", "no_proxy"] {
            command.env_remove(other);
        }
        command.env("OPENAI_BASE_URL", format!("{url}/openai/v1/")).env("ANTHROPIC_BASE_URL", format!("{url}/claude"));
        command.env("GOOGLE_GEMINI_BASE_URL", url).env("TOOLSIEVE_EMBED_WAIT", "200");
        command.env("TOOLSIEVE_STATE", self.state.path()).arg("run").args(arguments);
        command
    }

    fn shell(&self, script: &str) -> Command {
        self.run(&["--model", "none", "--", "sh", "-c", script])
    }

    /// The three official SDKs, each left to find its address in the environment.
    fn sdks(&self, mode: &str) -> String {
        let tool =
            |tool: &catalog::Tool| json!({"name": tool.name, "description": tool.description, "schema": tool.schema});
        let tools: Value = catalog::tools().iter().map(tool).collect();
        let task = self.state.path().join("task.json");
        std::fs::write(&task, json!({"url": "", "variant": "", "question": QUESTION, "tools": tools}).to_string())
            .unwrap();
        self.provider.reset();
        self.provider.script([(); 3].map(|()| Step::Reach(vec![picked()])));
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sdk/from_environment.py");
        let ran = ran(self.run(&["--mode", mode, "--"]).arg(python()).arg("-B").arg(script).arg(task));
        assert_eq!((ran.code, ran.out), (Some(0), format!("{}\n", picked().name).repeat(3)), "{}", ran.err);
        ran.err
    }
}

#[test]
fn sdks_go_through_shadow_mode_and_then_through_auto() {
    let setting = Setting::new();
    let offered = || setting.provider.exchanges().iter().map(|sent| sent.prompt.offered().len()).collect::<Vec<_>>();
    assert_holds(&setting.sdks("shadow"), &["toolsieve: 3 requests\n", "shadow: auto would have saved ~"]);
    assert_eq!(offered(), [124; 3]);
    let paths: Vec<String> = setting.provider.exchanges().iter().map(|sent| sent.uri.path().to_owned()).collect();
    assert_eq!(
        paths,
        ["/openai/v1/chat/completions", "/claude/v1/messages", "/v1/models/gemini-3-pro:generateContent"]
    );

    assert_holds(&setting.sdks("auto"), &["auto: saved ~"]);
    assert!(offered().iter().all(|tools| *tools < 20), "{:?}", offered());
    assert_eq!(logged(&setting.state.path().join("usage")).len(), 6);
    let report = output(toolsieve().args(["report", "--json"]).env("TOOLSIEVE_STATE", setting.state.path()));
    let modes = &serde_json::from_str::<Value>(&report).unwrap()["modes"];
    let [foreseen, saved] = ["shadow", "auto"].map(|mode| modes[mode]["saved_percent"].as_f64().unwrap());
    assert!(saved > 70.0 && (saved - foreseen).abs() < 5.0, "{foreseen} and {saved}");
}

#[test]
fn the_status_and_the_output_are_the_commands() {
    let setting = Setting::new();
    let cases = [("echo out; exit 0", 0), ("echo out; exit 42", 42), ("echo out; kill -KILL $$", 137)];
    each(cases, |(script, code)| {
        let ran = ran(&mut setting.shell(script));
        assert_eq!((ran.code, &*ran.out), (Some(code), "out\n"));
        assert_eq!(ran.err, "toolsieve: no request for a model came through the gateway\n");
    });
    let missing = ran(&mut setting.run(&["--model", "none", "no-such-program", "--mode", "x"]));
    assert_eq!(missing.code, Some(127));
    assert_holds(&missing.err, &["cannot run `no-such-program`"]);
    assert_eq!(output(&mut setting.run(&["--model", "none", "--", "echo", "--config", "$HOME;"])), "--config $HOME;\n");
}

#[test]
fn signals_reach_the_command() {
    let setting = Setting::new();
    each([("TERM", Signal::TERM), ("INT", Signal::INT), ("HUP", Signal::HUP)], |(name, signal)| {
        let script = format!(
            "trap 'echo caught it; exit 0' {name}; echo parent $PPID; while kill -0 $PPID; do sleep 0.05; done"
        );
        let mut process = Process::spawn(&mut setting.shell(&script)).unwrap();
        let pid = process.wait_for("parent ").unwrap().parse().unwrap();
        kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
        assert!(process.succeeds());
        assert_holds(&process.log(), &["caught it", "toolsieve: no request"]);
    });
}

#[test]
fn no_variable_changes_its_destination() {
    let (setting, other) = (Setting::new(), Provider::start(PLAIN));
    let mut command = setting.shell("echo $OPENAI_BASE_URL $OPENAI_API_BASE $ANTHROPIC_API_URL $no_proxy");
    command.env("OPENAI_API_BASE", &other.url).env("ANTHROPIC_API_URL", format!("{}/claude/", setting.provider.url));
    // The port that a serving gateway would have is taken.
    let ran = ran(command.env("TOOLSIEVE_LISTEN", other.url.trim_start_matches("http://")).env("NO_PROXY", "corp"));
    let [openai, left, anthropic, exempt] = ran.out.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{}", ran.err)
    };
    let gateway = openai.strip_suffix("/openai/v1").unwrap();
    assert!(gateway.starts_with("http://127.0.0.1:") && gateway != setting.provider.url);
    assert_eq!([left, anthropic, exempt], [&other.url, &format!("{gateway}/claude"), "corp,127.0.0.1"]);
    assert_holds(&ran.err, &["OPENAI_API_BASE differs from OPENAI_BASE_URL"]);

    assert_holds(
        &complaint(setting.shell("true").env("OPENAI_BASE_URL", "localhost")),
        &["OPENAI_BASE_URL", "http://"],
    );
    let mut named = setting.run(&["--model", "none", "--upstream", &other.url, "printenv", "OPENAI_BASE_URL"]);
    assert!(!output(&mut named).contains("openai"), "a flag outranks the variable");
}

#[test]
#[cfg(target_os = "linux")]
fn our_allocator_does_not_bar_huge_pages_to_the_command() {
    let status = output(&mut Setting::new().shell("cat /proc/self/status"));
    let allowed = |status: &str| status.contains("THP_enabled:\t1");
    assert!(allowed(&status) || !allowed(&std::fs::read_to_string("/proc/self/status").unwrap()), "{status}");
}

#[test]
fn a_client_may_expect_its_base_url_with_a_version_or_without() {
    const POST: &str = "import os, sys, urllib.request as web
web.urlopen(web.Request(os.environ[sys.argv[1]] + sys.argv[2], b'{}', {sys.argv[3]: 'x'}, method='PUT'))";
    let cases = [
        ("ANTHROPIC_BASE_URL", "/messages?beta=true", "anthropic-version", "/v1/messages?beta=true"),
        ("ANTHROPIC_BASE_URL", "/v1/messages", "anthropic-version", "/v1/messages"),
        ("OPENAI_BASE_URL", "/v1/chat/completions", "authorization", "/v1/chat/completions"),
        ("OPENAI_BASE_URL", "/models", "authorization", "/v1/models"),
        ("GOOGLE_GEMINI_BASE_URL", "/models/m:generateContent", "x-goog-api-key", "/v1beta/models/m:generateContent"),
    ];
    let setting = Setting::new();
    each(cases, |(variable, path, header, expected)| {
        let mut command = setting.run(&["--model", "none", "--upstream", &setting.provider.url, "--"]);
        output(command.arg(python()).args(["-c", POST, variable, path, header]));
        assert_eq!(setting.provider.last().uri, expected);
    });
}

#[test]
fn the_summary_says_what_would_have_a_request_trimmed() {
    assert_holds(&Setting::new().sdks("lossless"), &["3 requests kept all tools (lossless): ", "set --mode auto"]);
}
