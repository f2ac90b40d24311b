//! Real SDKs and agent frameworks, each driven by a script of `tests/sdk` through a tool loop.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::catalog::{self, Call, QUESTION, also_omitted, omitted, picked};
use crate::provider::{CACHING, DONE, Gate, Provider, Step, need_tool, words};
use crate::rig::process::{Process, eventually};
use crate::rig::{APPEND, NOTES, Rig, assert_trimmed, each};

pub fn python() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-venv/bin/python")
}

/// Runs a script, and returns its report: the calls that it was given and the final text.
fn run(url: &str, script: &str, variant: &str) -> Value {
    let tool =
        |tool: &catalog::Tool| json!({"name": tool.name, "description": tool.description, "schema": tool.schema});
    let tools: Value = catalog::tools().iter().map(tool).collect();
    let task = NamedTempFile::new().unwrap();
    std::fs::write(&task, json!({"url": url, "variant": variant, "question": QUESTION, "tools": tools}).to_string())
        .unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(if script.ends_with(".py") { python() } else { "node".into() });
    command.arg(root.join("tests/sdk").join(script)).arg(task.path());
    command.env("NODE_PATH", root.join("target/test-node/node_modules")).env("PYTHONDONTWRITEBYTECODE", "1");
    command.envs(["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"].map(|name| (name, "false")));
    command.env("AWS_EC2_METADATA_DISABLED", "true").env_remove("AWS_PROFILE").env_remove("AWS_BEARER_TOKEN_BEDROCK");
    command.envs(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].map(|name| (name, "/dev/null")));
    let mut process = Process::spawn(command.env("NO_PROXY", "127.0.0.1")).expect("no interpreter: run scripts/test");
    let report = process.wait_for("report: ").expect("the script reports");
    serde_json::from_str(&report).unwrap()
}

fn report(calls: &[Call], text: &str) -> Value {
    json!({"calls": calls.iter().map(|call| json!([call.name, call.arguments])).collect::<Value>(), "text": text})
}

/// Two reroutes: one after text that has gone out, and one by marker in the middle of the loop.
fn tool_loop() -> Vec<Step> {
    vec![
        Step::Emit(vec![words("Let me look."), need_tool(&[&omitted().name])]),
        Step::Reach(vec![omitted(), picked()]),
        Step::Emit(vec![words("NEED_TOOL:dim_lights")]),
        Step::Reach(vec![also_omitted()]),
    ]
}

fn loop_calls() -> [Call; 3] {
    [omitted(), picked(), also_omitted()]
}

fn finishes_the_loop(script: &str, variants: &[&str]) {
    for flags in [APPEND, NOTES] {
        let rig = Rig::start(CACHING, flags);
        rig.each(variants, |variant| finishes_the_loop_at(&rig.gateway.url, &rig.provider, script, variant));
    }
}

pub fn finishes_the_loop_at(url: &str, provider: &Provider, script: &str, variant: &str) {
    provider.reset();
    provider.script(tool_loop());
    assert_eq!(run(url, script, variant), report(&loop_calls(), DONE));
    assert_trimmed(&provider.first().prompt);
    assert_eq!(provider.count(), 5);
    provider.assert_append_only();
}

#[test]
fn openai_chat() {
    finishes_the_loop("openai_chat.py", &["whole", "stream"]);
}

#[test]
fn openai_responses() {
    finishes_the_loop("openai_responses.py", &["whole", "stream", "chained stream"]);
}

#[test]
fn anthropic() {
    finishes_the_loop("anthropic_messages.py", &["whole", "stream"]);
}

#[test]
fn anthropics_tool_runner_in_its_thread() {
    each(["whole", "stream"], |variant| {
        // A gateway of its own: after so many reroutes, a second conversation would get all the tools.
        let rig = Rig::start(CACHING, APPEND);
        rig.provider.script(tool_loop());
        assert_eq!(run(&rig.gateway.url, "anthropic_runner.py", variant), report(&loop_calls(), DONE));
        let exchanges = rig.provider.exchanges();
        let threads: Vec<&Value> = exchanges.iter().map(|sent| &sent.body["thread"]["type"]).collect();
        assert_eq!(threads, ["create", "create", "continue", "continue", "continue"]);
        exchanges.iter().for_each(|sent| assert_trimmed(&sent.prompt));
        rig.provider.assert_append_only();
    });
}

#[test]
fn langchain() {
    finishes_the_loop("langchain_agent.py", &["chat", "responses stream", "anthropic stream"]);
}

#[test]
fn vercels_ai_sdk() {
    let variants = ["chat", "chat stream", "responses", "responses stream", "anthropic stream", "google stream"];
    finishes_the_loop("vercel_ai.cjs", &variants);
}

#[test]
fn google_genai() {
    finishes_the_loop("google_genai.py", &["whole", "stream"]);
}

#[test]
fn openai_agents_with_a_handoff() {
    each(["whole", "stream"], |variant| {
        // A gateway of its own: a second conversation would find the receptionist's few tools cheaper whole.
        let rig = Rig::start(CACHING, APPEND);
        let handoff = Step::Reach(vec![Call::new("transfer_to_clerk", json!({}))]);
        rig.provider.script([handoff].into_iter().chain(tool_loop()));
        assert_eq!(run(&rig.gateway.url, "openai_agents.py", variant), report(&loop_calls(), DONE));
        let exchanges = rig.provider.exchanges();
        assert_eq!((exchanges.len(), rig.provider.refusals().len()), (6, 0));
        assert!(exchanges[1].prompt.mentions("You are the clerk."));
        exchanges.iter().for_each(|sent| assert_trimmed(&sent.prompt));
    });
}

#[test]
fn pydantic_ai_with_structured_output() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(["whole", "stream"], |variant| {
        let output = Call::new("final_result", json!({"summary": DONE}));
        rig.provider.script([Step::Reach(vec![omitted(), picked()]), Step::Reach(vec![output])]);
        assert_eq!(run(&rig.gateway.url, "pydantic_agent.py", variant), report(&[omitted(), picked()], DONE));
        assert_trimmed(&rig.provider.first().prompt);
        assert_eq!(rig.provider.count(), 3);
        rig.provider.assert_append_only();
    });
}

const STREAMING_SCRIPTS: [&str; 4] =
    ["openai_chat.py", "openai_responses.py", "anthropic_messages.py", "google_genai.py"];

#[test]
fn the_sdks_accept_keep_alives() {
    let rig = Rig::start(CACHING, &["--keep-alive", "0.01"]);
    rig.each(STREAMING_SCRIPTS, |script| {
        let gate = Gate::closed();
        rig.provider.script([Step::Emit(vec![need_tool(&["dim_lights"])]), Step::Wait(gate.clone())]);
        std::thread::scope(|scope| {
            let sdk = scope.spawn(|| run(&rig.gateway.url, script, "stream"));
            eventually("the first attempt", || rig.provider.count() > 0 || sdk.is_finished());
            // Room for some keep-alives. On a slow machine the test only sees fewer of them.
            std::thread::sleep(std::time::Duration::from_millis(200));
            gate.open();
            assert_eq!(sdk.join().unwrap(), report(&[], DONE));
        });
    });
}

/// Shows that the provider's own streams are ones that the real SDKs understand.
#[test]
fn the_sdks_accept_the_provider_itself() {
    each(STREAMING_SCRIPTS, |script| {
        let provider = Provider::start(CACHING);
        provider.script([Step::Reach(loop_calls().into())]);
        assert_eq!(run(&provider.url, script, "stream"), report(&loop_calls(), DONE));
        provider.assert_append_only();
    });
}
