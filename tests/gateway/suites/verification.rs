//! `--verify`: what it finds, what it costs, and what it leaves alone.

mod restraint;

use std::cell::Cell;

use serde_json::{Value, json};

use super::operations::{assert_holds, complaint, log_text, logged, output, told};
use super::report::{log_of, record};
use crate::catalog::{Call, QUESTION, call, omitted, picked, tool};
use crate::json::list;
use crate::provider::{CACHING, OUTPUT_TOKENS, PLAIN, Part, Prompt, Step, use_tool, words};
use crate::rig::gateway::{serve, toolsieve};
use crate::rig::process::eventually;
use crate::rig::{Rig, each};
use crate::wire::{CHAT, EVERY_FORMAT, Format};

const ALWAYS: &[&str] = &["--model", "none", "--verify", "1"];

/// Wants a tool that the router leaves out, and without it takes another and says nothing.
fn takes_a_neighbour(prompt: &Prompt) -> Vec<Part> {
    let call = if prompt.reaches(&omitted().name) { omitted() } else { picked() };
    vec![if prompt.may_call(&call.name) { Part::Call(call) } else { use_tool(&call.name, &call.arguments) }]
}

/// What the gateway has found, once it has verified `count` requests.
#[track_caller]
fn verifications(rig: &Rig, count: usize) -> Vec<Value> {
    let found = || -> Vec<Value> {
        let records = logged(&rig.state.join("usage"));
        records.iter().filter_map(|record| record.get("verification")).cloned().collect()
    };
    eventually("the verification", || found().len() >= count);
    assert_eq!(found().len(), count);
    found()
}

fn figures(rig: &Rig, flags: &[&str]) -> Value {
    told(rig, &[&["report", "--json"], flags].concat()).parse().unwrap()
}

fn verdicts(report: &Value) -> Vec<&str> {
    list(&report["verification"]["measures"]).iter().map(|measure| measure["verdict"].as_str().unwrap()).collect()
}

#[test]
fn a_model_that_silently_takes_a_neighbour_is_found_out() {
    let (rig, count) = (Rig::start(CACHING, ALWAYS), Cell::new(0));
    rig.each(EVERY_FORMAT.into_iter().flat_map(|wire| [wire, wire.streamed()]), |wire| {
        count.set(count.get() + 1);
        rig.provider.script([Step::Always(takes_a_neighbour)]);
        let mut client = rig.client(wire);
        client.headers.push(("idempotency-key", "once"));
        // On Vertex all clients are one tenant, who would get every tool from a shared cache.
        client.system += &count.get().to_string();
        let mut own = client.say(QUESTION).body();
        let answer = client.send();
        assert_eq!(answer.calls, [picked()]);
        verifications(&rig, count.get());

        if wire.format == Format::Responses {
            own["store"] = false.into();
        }
        let exchanges = rig.provider.exchanges();
        assert_eq!(exchanges.len(), 3);
        for repeat in &exchanges[1..] {
            assert!(repeat.body == own && repeat.uri == exchanges[0].uri, "the client's own request");
            assert!(format!("{:?}", repeat.headers).contains(&client.key));
            assert!(!repeat.headers.contains_key("idempotency-key"));
        }

        let id = answer.reply.header("x-toolsieve-request-id");
        let missed = &figures(&rig, &[])["silently_missed"];
        let entry = ["name", "missed", "instead", "pin", "latest_request"].map(|key| &missed[0][key]);
        assert_eq!(json!(entry), json!([omitted().name, count.get(), picked().name, omitted().name, id]));
        let story = [
            "The client got: a call to list_invoices",
            "Verification: silently missed get_weather_forecast",
            "the client's own request got: a call to get_weather_forecast",
            "--pin=get_weather_forecast",
        ];
        assert_holds(&told(&rig, &["explain", id]), &story);
    });
    assert_eq!(verdicts(&figures(&rig, &[])), ["too-few-to-tell", "differs", "differs"]);
    let page =
        ["answers: more than noise", "Silently missed tools", "--pin=get_weather_forecast", "16 requests compared"];
    assert_holds(&told(&rig, &["report"]), &page);
    let written = log_text(&rig.state.join("usage")) + &rig.gateway.process.log();
    assert!(!["sk-test", "unpaid", "Évora"].iter().any(|private| written.contains(private)));
}

#[test]
fn a_model_that_only_varies_at_random_raises_no_alarm() {
    const REQUESTS: usize = 30;
    let mut random = fastrand::Rng::with_seed(18);
    each(EVERY_FORMAT, |wire| {
        let rig = Rig::start(PLAIN, ALWAYS);
        let mut answer = || match random.usize(..5) {
            0 => words("Which customer?"),
            1 | 2 => Part::Call(tool("get_invoice").call(random.usize(..2))),
            _ => Part::Call(tool("list_invoices").call(random.usize(..2))),
        };
        rig.provider.script((0..3 * REQUESTS).map(|_| Step::Emit(vec![answer()])));
        for count in 1..=REQUESTS {
            let mut client = rig.client(wire);
            client.tools.truncate(45);
            client.ask(QUESTION);
            verifications(&rig, count);
        }
        let report = figures(&rig, &[]);
        let tools = &report["verification"]["measures"][1];
        assert_eq!(report["verification"]["compared"], REQUESTS);
        assert!(tools["trimmed_percent"].as_f64() > Some(30.0) && tools["noise_percent"].as_f64() > Some(30.0));
        assert_eq!(verdicts(&report)[1..], ["too-few-to-tell"; 2]);
        assert_ne!(verdicts(&report)[0], "differs");
        assert_eq!(report["silently_missed"], json!([]));
    });
}

#[test]
fn the_share_is_kept_and_enough_equal_answers_are_within_noise() {
    let mut rig = Rig::start(PLAIN, &["--model", "none", "--verify", "50%"]);
    for number in 0..120 {
        let mut client = rig.client(CHAT);
        client.tools.truncate(if number % 12 == 0 { 3 } else { 45 });
        client.ask(QUESTION);
        // So that none is shed for want of room.
        eventually("the repeat", || rig.provider.count() + 3 > number * 16 / 11);
    }
    rig.stop();
    let report = figures(&rig, &[]);
    let compared = report["verification"]["compared"].as_u64().unwrap();
    assert!((54..=56).contains(&compared), "{compared} of the 110 that were trimmed");
    assert_eq!(rig.provider.count() as u64, 120 + compared, "equal answers need no control");
    assert_eq!((&report["requests"], verdicts(&report)), (&json!(120), vec!["within-noise"; 3]));
}

#[test]
fn other_arguments_and_a_call_against_none_are_told_apart() {
    let rig = Rig::start(PLAIN, ALWAYS);
    let emit = |call: Call| Step::Emit(vec![Part::Call(call)]);
    let other = || emit(tool("list_invoices").call(1));
    rig.provider.script([emit(picked()), other(), other()]);
    rig.client(CHAT).ask(QUESTION);
    verifications(&rig, 1);
    assert_holds(&told(&rig, &["explain", "last"]), &["where two direct answers agree", "with other arguments"]);

    rig.provider.script([Step::Emit(vec![words("I cannot.")]), emit(omitted()), emit(omitted())]);
    rig.client(CHAT).ask(QUESTION);
    verifications(&rig, 2);
    rig.provider.script([emit(picked()), emit(omitted()), emit(call("dim_lights"))]);
    rig.client(CHAT).ask(QUESTION);
    verifications(&rig, 3);
    assert_holds(&told(&rig, &["explain", "last"]), &["and so do two direct answers"]);

    let report = figures(&rig, &[]);
    let rates = |measure: &Value| json!([measure["trimmed_percent"], measure["noise_percent"]]);
    let rates: Value = list(&report["verification"]["measures"]).iter().map(rates).collect();
    assert_eq!(rates, json!([[33.3, 0.0], [66.7, 33.3], [100.0, 33.3]]));
    assert_eq!(
        json!([report["silently_missed"][0]["missed"], report["silently_missed"][0]["instead"]]),
        json!([1, null])
    );
}

#[test]
fn a_difference_whose_control_fails_is_kept() {
    let rig = Rig::start(PLAIN, ALWAYS);
    rig.provider.script([Step::Reach(vec![picked()]), Step::Reach(vec![omitted()]), Step::Fail(500, "no")]);
    rig.client(CHAT).ask(QUESTION);
    let found = &verifications(&rig, 1)[0];
    assert_eq!([&found["skipped"], &found["direct"]["difference"]], ["failed", "tools"]);
}

#[test]
fn no_all_clear_is_given_where_controls_failed_or_a_tool_is_lost_only_some_of_the_time() {
    let repeat = |differs: bool| json!({"difference": if differs { "tools" } else { "none" }});
    let same = json!({"direct": repeat(false)});
    let unsettled = json!({"direct": repeat(true), "skipped": "rate-limit"});
    let noisy = json!({"direct": repeat(true), "control": repeat(false), "noise": "tools"});
    let missed = json!({"direct": repeat(true), "control": repeat(true), "silently_missed": ["b"]});
    let cases = [
        (vec![(&same, 100)], "within noise"),
        (vec![(&same, 100), (&unsettled, 20)], "too few to tell"),
        (vec![(&same, 100), (&noisy, 20)], "less varied"),
        (vec![(&same, 600), (&noisy, 240), (&missed, 160)], "tools silently missed"),
        (vec![(&same, 100), (&missed, 20)], "more than noise"),
    ];
    each(cases, |(outcomes, conclusion)| {
        let line = |found: &Value| record("10:00", json!({"format": "verify", "verification": found}));
        let lines: Vec<Value> = outcomes.iter().flat_map(|(found, count)| vec![line(found); *count]).collect();
        let report = output(toolsieve().arg("report").arg(log_of(&lines).path()));
        assert_holds(&report, &[&format!("difference from direct answers: {conclusion}\n")]);
    });
}

#[test]
fn the_repeats_count_against_the_saving_and_in_the_metrics() {
    let mut rig = Rig::start(PLAIN, &[ALWAYS, &["--metrics-listen", "0"]].concat());
    let metrics = rig.gateway.process.wait_for("metrics at ").unwrap();
    rig.provider.script([Step::Always(takes_a_neighbour)]);
    rig.client(CHAT).ask(QUESTION);
    verifications(&rig, 1);

    let costs: Vec<u64> = rig.provider.exchanges().iter().map(|call| call.usage.input + 5 * OUTPUT_TOKENS).collect();
    let totals = &figures(&rig, &["--price", "gpt* output=5"])["modes"]["auto"];
    let counted = ["requests", "verifying_calls", "verifying_cost", "sieved"].map(|key| &totals[key]);
    assert_eq!(counted, [1, 2, costs[1] + costs[2], costs.iter().sum()]);
    assert_holds(&told(&rig, &["report"]), &["auto: lost", "2 calls for --verify"]);
    let lines = [
        "toolsieve_verifications_total{mode=\"auto\",outcome=\"silent-miss\"} 1\n",
        "toolsieve_silently_missed_tools_total{mode=\"auto\"} 1\n",
    ];
    assert_holds(&crate::client::http::request(reqwest::Method::GET, &metrics).send().unwrap().text().unwrap(), &lines);
}

#[test]
fn a_silent_miss_is_a_lesson_and_with_prompts_gets_a_keyword() {
    let mut rig = Rig::start(PLAIN, &["--verify", "1", "--learn", "--log-prompts", "--mode", "per-turn"]);
    const SLANG: &str = "Please feed the hamsters now.";
    const MEANT: &str = "create_virtual_machine";
    let knows_the_slang =
        |prompt: &Prompt| vec![if prompt.offers(MEANT) { Part::Call(call(MEANT)) } else { words("How?") }];
    rig.provider.script([Step::Always(knows_the_slang)]);
    let mut client = rig.client(CHAT);
    assert_eq!(client.clone().ask(SLANG).calls, []);
    verifications(&rig, 1);
    rig.stop();
    assert_holds(&told(&rig, &["learned", "show"]), &[&format!("1  {MEANT}")]);
    assert_eq!(figures(&rig, &[])["silently_missed"][0]["keyword"]["example"], SLANG);
    rig.restart(&mut client);
    assert_eq!(client.ask(SLANG).calls, [call(MEANT)]);
}

#[test]
fn it_is_off_by_default_and_takes_only_a_share() {
    let mut rig = Rig::start(PLAIN, &["--model", "none"]);
    rig.client(CHAT).ask(QUESTION);
    rig.stop();
    assert!(rig.provider.count() == 1 && figures(&rig, &[])["verification"].is_null());
    for share in ["5", "101%", "NaN", "half"] {
        let refusal = complaint(serve(&["--verify", share]).args(["--upstream", &rig.provider.url]));
        assert_holds(&refusal, &["--verify", "from 0 to 1"]);
    }
}
