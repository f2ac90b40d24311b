//! `toolsieve eval`, on suites, on recorded requests and against a scripted model.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::catalog::{self, Call, QUESTION, picked};
use crate::client::Client;
use crate::json::list;
use crate::provider::{PLAIN, Part, Provider, Step, words};
use crate::rig::gateway::toolsieve;
use crate::rig::{Rig, each};
use crate::wire::{CHAT, FORMATS};

const QUICK: [&str; 5] = ["--model", "none", "--no-baselines", "--conversations", "0"];

pub struct Folder(TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    pub fn with_cases(lines: &str) -> Self {
        let tool = |tool: &catalog::Tool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.schema});
        let tools: Value = catalog::tools().iter().map(tool).collect();
        Self::with(&[("tools.json", &tools.to_string()), ("cases.jsonl", lines)])
    }

    pub fn suite(cases: &[(&str, &[&str])]) -> Self {
        let line = |(words, expected): &(&str, &[&str])| json!({"messages": words, "expected": expected}).to_string();
        Self::with_cases(&cases.iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

fn eval(path: &Path, flags: &[&str]) -> Command {
    let mut command = toolsieve();
    command.arg("eval").arg(path).args(flags);
    command
}

#[track_caller]
pub fn report(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
pub fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(!output.status.success() && !said.contains("panicked"), "{said}");
    said
}

fn score<'a>(report: &'a Value, strategy: &str) -> &'a Value {
    list(&report["suites"][0]["scores"]).iter().find(|score| score["strategy"] == strategy).unwrap()
}

/// One case for each stage, one that none can find, and one that needs no tool.
fn five_cases() -> Folder {
    Folder::suite(&[
        ("Run dim_lights.", &["dim_lights"]),
        (QUESTION, &["list_invoices"]),
        ("Something for jogging and push-ups, remove it.", &["delete_workout"]),
        (QUESTION, &["list_invoices", "translate_text"]),
        ("Thanks.", &[]),
    ])
}

#[test]
fn it_scores_the_router_beside_its_baselines() {
    let report = report(&mut eval(five_cases().path(), &["--conversations", "2"]));
    let found =
        ["all tools", "keywords only", "toolsieve"].map(|strategy| &score(&report, strategy)["found"]["percent"]);
    assert_eq!(found, [100.0, 25.0, 75.0]);
    assert!(
        ["BM25 only", "embeddings only"]
            .iter()
            .all(|strategy| score(&report, strategy)["found"]["percent"].as_f64() >= Some(50.0))
    );
    // Wilson's interval for three of four.
    assert_eq!(report["found"], json!({"percent": 75.0, "low": 30.064, "high": 95.441}));
    let (ours, all) = (score(&report, "toolsieve"), score(&report, "all tools"));
    assert_eq!((&ours["reroutes"]["percent"], &all["tools"]), (&json!(20.0), &json!(124.0)));
    assert!(ours["tools"].as_f64() <= Some(15.0) && ours["saved_percent"].as_f64() > Some(80.0));
    assert_eq!(all["bill"], json!({"cached": 1.0, "uncached": 1.0}));
    // A cache helps the request that never changes most.
    let bill = |kind: &str| ours["bill"][kind].as_f64().unwrap();
    assert!(0.0 < bill("uncached") && bill("uncached") < bill("cached") && bill("cached") < 1.0, "{ours}");
    let [miss] = list(&report["suites"][0]["misses"]) else { panic!("{report}") };
    assert_eq!((&miss["case"], &miss["tool"]), (&json!("case 4"), &json!("translate_text")));
    assert_eq!(miss["reason"], "it shares no word with the request");
}

/// Each of these conversations needs a tool in mid-loop, and all the tools are cheap to read from the cache.
#[test]
fn the_cached_bill_stays_below_the_direct_one_where_reroutes_are_frequent() {
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/suite");
    let report = report(&mut eval(&suite, &["--steps", "--no-baselines"]));
    let ours = score(&report, "toolsieve");
    assert!(ours["bill"]["cached"].as_f64().unwrap() < 1.0, "{ours}");
}

#[test]
fn the_threshold_gates_and_the_table_is_printed_either_way() {
    let suite = Folder::suite(&[(QUESTION, &["list_invoices"]), ("Invoices \u{1b}[2J", &["update_workout"])]);
    for (least, passes) in [("50", true), ("51%", false)] {
        let output = eval(suite.path(), &QUICK).args(["--min-found", least]).output().unwrap();
        let table = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.success(), passes);
        assert!(table.contains("Needed tools found: 50.0%") && table.contains("update_workout is number"), "{table}");
        assert!(!table.contains('\u{1b}'));
    }
    assert!(complaint(&mut eval(suite.path(), &["--min-found", "0.9"])).contains("90, not 0.9"));
}

#[test]
fn a_file_as_windows_saves_it_reads_the_same_and_a_bad_one_names_its_line() {
    let good = json!({"messages": [{"role": "User", "content": QUESTION}], "expected": "list_invoices"});
    let saved = Folder::with_cases(&format!("\u{feff}{good}\r\n\r\n{good:#}\r\n"));
    let read = report(&mut eval(saved.path(), &QUICK));
    for (name, given) in [("Cases.JSONL", ""), ("regress.jsonl", "regress.jsonl")] {
        let renamed = Folder::with_cases(&format!("\u{feff}{good}\n\u{feff}{good}\n"));
        std::fs::rename(renamed.path().join("cases.jsonl"), renamed.path().join(name)).unwrap();
        assert_eq!(report(&mut eval(&renamed.path().join(given), &QUICK))["found"], read["found"]);
    }
    assert_eq!((&read["suites"][0]["cases"], &read["found"]["percent"]), (&json!(2), &json!(100.0)));
    let cases = [
        (
            r#"{"messages": "Hi", "expected": ["list_invoice"]}"#,
            r#"line 3: tools.json has no tool "list_invoice"; did you mean "list_invoices"?"#,
        ),
        (r#"{"messages": "Hi"}"#, "line 3: `expected` must list"),
        (r#"{"messages": [{"content": "Hi"}], "expected": []}"#, "line 3: each message needs a `role`"),
        (r#"{"messages": "Hi",}"#, "at line 3"),
        (r#"{"messages": " ", "expected": []}"#, "line 3: `messages` holds nothing"),
        (r#"{"messages": [{"role": "assistant", "content": "Hi"}], "expected": []}"#, "line 3: `messages` must end"),
        ("[{\"messages\": \"Hi\", \"expected\": []},\n{\"messages\": \"Hi\"}]", "line 4: `expected` must list"),
    ];
    each(cases, |(line, cause)| {
        let said = complaint(&mut eval(Folder::with_cases(&format!("{good}\n\n{line}\n")).path(), &QUICK));
        assert!(said.contains("cases.jsonl") && said.contains(cause), "{said}");
    });
    assert!(complaint(&mut eval(Folder::with(&[]).path(), &QUICK)).contains("holds no suite"));
}

#[test]
fn recorded_requests_are_labelled_by_the_calls_that_followed() {
    let provider = Provider::start(PLAIN);
    each(FORMATS, |wire| {
        provider.reset();
        let mut client = Client::new(&provider.url, wire);
        crate::rig::turn(&provider, &mut client, QUESTION, &[picked()]);
        crate::rig::turn(&provider, &mut client, "Now the invoices of customer 7.", &[catalog::call("update_workout")]);
        let bodies: Vec<String> = provider.exchanges().iter().map(|exchange| exchange.body.to_string()).collect();
        let folder = Folder::with(&[("requests.jsonl", &bodies.join("\n"))]);
        let suite = &report(&mut eval(folder.path(), &QUICK))["suites"][0];
        assert_eq!((&suite["cases"], &suite["labelled"]), (&json!(2), &json!(2)));
        assert_eq!(suite["misses"][0]["tool"], "update_workout");
        assert_eq!(suite["scores"][0]["found"]["percent"], 50.0);
    });
}

#[test]
fn the_same_words_in_other_conversations_are_cases_of_their_own() {
    let provider = Provider::start(PLAIN);
    for name in ["dim_lights", "translate_text", "dim_lights"] {
        crate::rig::turn(&provider, &mut Client::new(&provider.url, CHAT), "Go on.", &[catalog::call(name)]);
    }
    let bodies: Vec<String> = provider.exchanges().iter().map(|exchange| exchange.body.to_string()).collect();
    let folder = Folder::with(&[("requests.jsonl", &bodies.join("\n"))]);
    assert_eq!(report(&mut eval(folder.path(), &QUICK))["suites"][0]["labelled"], 2);
}

#[test]
fn a_live_run_pairs_results_by_id_counts_refusals_and_stops_at_a_wrong_key() {
    let call = |id, name| json!({"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}});
    let messages = json!([
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "tool_calls": [call("a", "get_quote"), call("b", "get_refund")]},
        {"role": "tool", "tool_call_id": "b", "content": "the refund"},
        {"role": "tool", "tool_call_id": "a", "content": "the quote"},
    ]);
    let suite = Folder::with_cases(&json!({"messages": messages, "expected": "list_invoices"}).to_string());
    let provider = Provider::start(PLAIN);
    let live = || live(&suite, &provider, &[]);
    provider.script([Step::Emit(vec![words("No.")]), Step::Fail(400, "unknown tool")]);
    assert_eq!(report(&mut live())["routes"][1]["fallbacks"], 1);
    assert_eq!(provider.first().body["messages"][2]["content"], "the quote");

    provider.reset();
    provider.script([Step::Fail(401, "bad key")]);
    assert!(complaint(&mut live()).contains("TOOLSIEVE_API_KEY") && provider.count() == 1);
}

#[test]
fn the_usage_log_is_a_suite() {
    let mut rig = Rig::start(PLAIN, &["--log-prompts", "--model", "none"]);
    rig.provider.script([Step::Reach(vec![picked()])]);
    rig.client(CHAT).ask(QUESTION);
    rig.gateway.process.terminate();
    assert!(rig.gateway.process.succeeds());
    let report = report(&mut eval(&rig.state.join("usage"), &QUICK));
    assert_eq!((&report["suites"][0]["labelled"], &report["found"]["percent"]), (&json!(1), &json!(100.0)));
}

#[test]
fn the_example_suite_holds_its_figures() {
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/suite");
    let run = |flags: &[&str]| report(eval(&suite, &QUICK[2..]).args(["--misses", "0"]).args(flags));
    assert!(run(&[])["found"]["percent"].as_f64() > Some(80.0));
    let steps = run(&["--steps"]);
    assert_eq!(steps["suites"][0]["cases"], 17);
    assert!(steps["found"]["percent"].as_f64() > Some(85.0));
}

#[test]
fn learning_is_scored_on_cases_that_it_has_not_seen() {
    let slang =
        ["Feed the hamsters.", "The hamsters need feeding.", "Hamsters are hungry, feed them.", "Feed our hamsters."];
    let suite = Folder::suite(&slang.map(|words| (words, &["create_virtual_machine"][..])));
    let report = report(eval(suite.path(), &QUICK[2..]).arg("--learn"));
    assert_eq!(report["suites"][0]["cases"], 2);
    let [cold, taught] =
        ["toolsieve", "toolsieve, taught"].map(|row| score(&report, row)["found"]["percent"].as_f64().unwrap());
    assert!(cold < 100.0 && taught == 100.0, "{cold} and {taught}");
}

#[test]
fn a_live_run_says_what_it_will_cost_and_counts_what_the_model_did() {
    let (provider, suite) =
        (Provider::start(PLAIN), Folder::suite(&[(QUESTION, &["list_invoices"]), ("Invoices.", &["update_workout"])]));
    let live = |format: &str| {
        let mut command =
            eval(suite.path(), &["--model", "none", "--live", "--use-tool", "--llm", "some-model", "--format", format]);
        command.args(["--upstream", &provider.url]).env("TOOLSIEVE_API_KEY", "sk-live");
        command
    };
    let said = complaint(&mut live("chat"));
    assert!(said.contains("6 calls") && said.contains("--yes") && provider.count() == 0, "{said}");

    each(["chat", "responses", "anthropic", "gemini"], |format| {
        provider.reset();
        provider.script([
            Step::Emit(vec![Part::Call(Call::new("list_invoices", json!({"customer_id": 42})))]),
            Step::Emit(vec![Part::Call(picked())]),
            Step::Reach(vec![picked()]),
            Step::Reach(vec![catalog::call("update_workout")]),
            Step::Reach(vec![picked()]),
            Step::Emit(vec![words("I would rather not.")]),
        ]);
        let report = report(live(format).arg("--yes"));
        let counts = |route: &Value| {
            ["right", "wrong_tool", "no_call", "argument_errors", "reroutes"].map(|key| route[key].as_u64().unwrap())
        };
        assert_eq!(
            list(&report["routes"]).iter().map(counts).collect::<Vec<_>>(),
            [[1, 1, 0, 1, 0], [2, 0, 0, 0, 1], [1, 0, 1, 0, 0]]
        );
        let exchanges = provider.exchanges();
        assert!(matches!(&exchanges[5].answer[..], [Part::Call(call)] if call.name == "use_tool"));
        let billed = |route: usize| report["routes"][route]["input_tokens"].as_u64().unwrap();
        assert_eq!((0..3).map(billed).sum::<u64>(), exchanges.iter().map(|exchange| exchange.usage.input).sum::<u64>());
        assert!(format!("{:?}", exchanges[0].headers).contains("sk-live"));
    });
}

fn live(suite: &Folder, provider: &Provider, flags: &[&str]) -> std::process::Command {
    let mut command =
        eval(suite.path(), &["--model", "none", "--live", "-y", "--llm", "m", "--upstream", &provider.url]);
    command.args(flags);
    command
}

#[test]
fn a_live_run_compares_the_routes_case_by_case_and_finds_silent_misses() {
    let mut cases = vec![(QUESTION, &["get_weather_forecast"][..]); 8];
    cases.extend([(QUESTION, &["list_invoices"][..]); 2]);
    let (provider, suite) = (Provider::start(PLAIN), Folder::suite(&cases));
    let emit =
        |name: &str, count: usize| (0..count).map(|_| Step::Emit(vec![Part::Call(catalog::call(name))])).collect();
    let direct: [Vec<Step>; 3] = [emit("get_weather_forecast", 8), emit("list_invoices", 1), emit("dim_lights", 1)];
    provider.script(direct.into_iter().chain([emit("list_invoices", 10)]).flatten());
    let report = report(&mut live(&suite, &provider, &["--routes", "direct,AUTO"]));
    let counts = |route: &Value| json!([route["route"], route["right"], route["silent_misses"], route["trimmed"]]);
    assert_eq!(
        list(&report["routes"]).iter().map(counts).collect::<Value>(),
        json!([["direct", 9, 0, 0], ["auto", 2, 8, 10]])
    );
    let paired = json!({"won": 1, "lost": 8, "points": -70.0, "low": -100.0, "high": -15.4, "verdict": "worse"});
    assert_eq!(
        report["pairs"],
        json!([{"route": "auto", "against": "direct", "right": paired, "right_and_valid": paired}])
    );
}

#[test]
fn a_live_run_goes_on_from_its_journal_and_tries_failures_again() {
    let suite = Folder::suite(&[(QUESTION, &["list_invoices"]), ("Invoices.", &["list_invoices"])]);
    let (provider, journal) = (Provider::start(PLAIN), suite.path().join("journal"));
    let run = |flags: &[&str], steps: Vec<Step>| {
        provider.reset();
        provider.script(steps);
        let report = report(live(&suite, &provider, flags).arg("--journal").arg(&journal));
        (provider.count(), json!([report["routes"][0]["right"], report["routes"][1]["right"]]))
    };
    let right = || Step::Reach(vec![picked()]);
    assert_eq!(run(&["--limit", "1"], vec![Step::Fail(503, "overloaded"), right()]), (2, json!([0, 1])));

    let saved = std::fs::read_to_string(&journal).unwrap();
    std::fs::write(&journal, format!("\u{feff}{}\r\n{}", saved.replace('\n', "\r\n"), &saved[..30])).unwrap();
    assert_eq!(run(&[], vec![right(), right(), right()]), (3, json!([2, 2])));
    assert_eq!(run(&[], vec![]), (0, json!([2, 2])));
    assert_eq!(run(&["--max-tokens", "9"], vec![]), (4, json!([0, 0])), "another request is another case");

    let cases = suite.path().join("cases.jsonl");
    let before = std::fs::read(&cases).unwrap();
    assert!(complaint(live(&suite, &provider, &["--journal"]).arg(&cases)).contains("cases.jsonl: line 1"));
    assert_eq!(std::fs::read(&cases).unwrap(), before);
}

fn run_of(steps: &[Call]) -> String {
    let mut messages = vec![json!({"role": "user", "content": QUESTION})];
    for (id, call) in steps.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        messages.push(json!({"role": "assistant", "tool_calls": [{"id": id.to_string(), "function": function}]}));
        messages.push(json!({"role": "tool", "tool_call_id": id.to_string(), "content": "Fine."}));
    }
    messages.push(json!({"role": "assistant", "content": "Done."}));
    json!({"messages": messages}).to_string()
}

#[test]
fn it_leads_with_what_the_default_mode_makes_of_whole_runs() {
    let folder = Folder::with_cases(&format!("\u{feff}{}\r\n\r\n", run_of(&[picked(), catalog::omitted(), picked()])));
    std::fs::rename(folder.path().join("cases.jsonl"), folder.path().join("Conversations.jsonl")).unwrap();
    let flags = ["--no-baselines", "--native-premium", "0"];
    let headline = report(&mut eval(folder.path(), &flags))["suites"][0]["default_mode"].clone();
    // Four answers, one of which needs a tool that then comes in a note.
    assert_eq!((&headline["hidden_calls"], &headline["native_percent"]), (&json!(25.0), &json!(66.667)));
    let figure = |name: &str| headline[name].as_f64().unwrap();
    assert!(0.0 < figure("floor") && figure("floor") < figure("bill") && figure("bill") < 1.0, "{headline}");
    let printed = String::from_utf8(eval(folder.path(), &flags).output().unwrap().stdout).unwrap();
    assert!(printed.find("25.0 in 100 answers").unwrap() < printed.find("all tools").unwrap(), "{printed}");

    std::fs::write(folder.path().join("Conversations.jsonl"), "\n{\"messages\": []}").unwrap();
    assert!(complaint(&mut eval(folder.path(), &flags)).contains("line 2: `messages` must be a list"));
}
