//! The LLM as the router's second stage.

use serde_json::Value;

use crate::catalog::{QUESTION, Tool, also_omitted, omitted, picked};
use crate::provider::{Gate, PLAIN, Provider, Step, words};
use crate::rig::gateway::toolsieve;
use crate::rig::process::eventually;
use crate::rig::{Rig, each};
use crate::suites::eval::{Folder, report};
use crate::wire::CHAT;

/// A gateway, and the LLM that it asks.
fn start(flags: &[&str]) -> (Rig, Provider) {
    let llm = Provider::start(PLAIN);
    let chooser = ["--mode", "per-turn", "--chooser-url", &llm.url, "--chooser-model", "small"];
    let patience: &[&str] = if flags.contains(&"--chooser-timeout") { &[] } else { &["--chooser-timeout", "100"] };
    (Rig::start(PLAIN, &[&chooser, patience, flags].concat()), llm)
}

fn offered(rig: &Rig, question: &str) -> Vec<String> {
    rig.client(CHAT).ask(question);
    rig.provider.last().prompt.offered().into_iter().map(str::to_owned).collect()
}

fn says(text: &str) -> [Step; 1] {
    [Step::Emit(vec![words(text)])]
}

#[test]
fn names_count_however_they_are_wrapped_and_invented_ones_do_not() {
    let (rig, llm) = start(&["--model", "none"]);
    let (weather, lights) = (omitted().name, also_omitted().name);
    let cases = [
        ("get_weather_forecast, dim_lights", vec![&weather, &lights]),
        (
            "Sure! You will want:\n1. `Get_Weather_Forecast`\n2. **dim\\_lights**.\nAnything else?",
            vec![&weather, &lights],
        ),
        (r#"{"tools": ["dim_lights"]}"#, vec![&lights]),
        ("应该使用dim_lights这个工具。", vec![&lights]),
        ("<think>Not get_weather_forecast.</think>dim_lights", vec![&lights]),
        ("launch_rocket, dim_lights, dim_lights_slowly", vec![&lights]),
        ("functions.dim_lights", vec![&lights]),
        ("<think>Perhaps dim_lights, or", vec![]),
        ("launch_rocket, get_weather", vec![]),
        ("none", vec![]),
    ];
    rig.each(cases.into_iter().enumerate(), |(number, (answer, chosen))| {
        llm.script(says(answer));
        let offered = offered(&rig, &format!("{QUESTION} ({number})"));
        assert_eq!([&weather, &lights].into_iter().filter(|name| offered.contains(name)).collect::<Vec<_>>(), chosen);
        assert!(offered.contains(&picked().name) && offered.len() <= 15, "{offered:?}");
    });
}

#[test]
fn it_speaks_each_format_with_a_short_prompt_and_its_own_key() {
    each(["chat", "responses", "anthropic", "gemini"], |format| {
        let (rig, llm) = start(&["--model", "none", "--chooser-format", format, "--chooser-key", "sk-chooser"]);
        llm.script(says("dim_lights"));
        assert!(offered(&rig, QUESTION).contains(&also_omitted().name));
        let asked = llm.first();
        assert!(asked.prompt.mentions("- dim_lights: Dim or brighten") && asked.prompt.mentions(QUESTION));
        assert!(asked.raw.len() < 12_000 && asked.body.to_string().contains(":50"), "{}", asked.body);
        assert!(format != "responses" || asked.body["store"] == false);
        let headers = format!("{:?}", asked.headers);
        assert!(headers.contains("sk-chooser") && !headers.contains("sk-test"));
    });
}

#[test]
fn its_choice_keeps_to_the_limits_and_displaces_no_pin() {
    each([["--max-tools", "2"], ["--token-budget", "150"]], |limit| {
        let (rig, llm) = start(&[&["--model", "none", "--pin", "get_recipe"][..], &limit].concat());
        llm.script(says("dim_lights, translate_text, get_weather_forecast, create_workout"));
        assert_eq!(offered(&rig, QUESTION), ["dim_lights", "get_recipe", "translate_text"]);
    });
}

#[test]
fn any_name_can_be_chosen_and_a_longer_one_hides_its_parts() {
    let (rig, llm) = start(&["--model", "none"]);
    let mut client = rig.client(CHAT);
    client.tools.extend(["home-dim_lights", "Lamp-2"].map(|name| Tool::new(name, "", &[], 0)));
    llm.script(says("-home-dim_lights\n- lamp-2."));
    client.ask(QUESTION);
    let prompt = rig.provider.last().prompt;
    assert_eq!(["home-dim_lights", "Lamp-2", "dim_lights"].map(|name| prompt.offers(name)), [true, true, false]);
}

#[test]
fn an_answer_is_paid_for_once_by_each_tenant() {
    let (rig, llm) = start(&["--model", "none"]);
    let client = rig.client(CHAT);
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| client.clone().ask(QUESTION)))));
    assert_eq!(llm.count(), 1);
    offered(&rig, QUESTION);
    assert_eq!(llm.count(), 2);
}

#[test]
fn an_empty_answer_gets_a_warning_that_names_the_bound() {
    let (rig, llm) = start(&["--model", "none", "--chooser-max-tokens", "77"]);
    llm.script(says("<think>Let me see"));
    offered(&rig, QUESTION);
    assert_eq!(llm.first().body["max_tokens"], 77);
    eventually("the warning", || rig.gateway.process.log().contains("--chooser-max-tokens"));
}

#[test]
fn after_three_time_outs_it_is_not_waited_for() {
    let (rig, llm) = start(&["--model", "none", "--chooser-timeout", "0.3"]);
    llm.script([(); 4].map(|()| Step::Wait(Gate::closed())));
    let ids: Vec<String> =
        (0..4).map(|_| rig.client(CHAT).ask(QUESTION).reply.header("x-toolsieve-request-id").to_owned()).collect();
    eventually("the last request's line", || rig.gateway.process.log().contains(&ids[3]));
    assert_eq!(rig.gateway.process.log().matches("took over").count(), 3);
}

#[test]
fn the_local_ranking_stands_after_a_time_out_or_an_error() {
    let (rig, llm) = start(&["--model", "none", "--chooser-timeout", "0.5"]);
    let gate = Gate::closed();
    llm.script([Step::Wait(gate.clone())]);
    assert!(offered(&rig, QUESTION).contains(&picked().name));
    eventually("the warning", || rig.gateway.process.log().contains("took over"));
    gate.open();
    llm.script([Step::Fail(422, QUESTION)]);
    assert!(offered(&rig, QUESTION).contains(&picked().name));
    eventually("the warning", || rig.gateway.process.log().contains("invalid_request_error"));
    assert!(!rig.gateway.process.log().contains(QUESTION), "an error that quotes the prompt was logged");
}

#[test]
fn beside_embeddings_it_is_asked_only_when_they_are_unsure() {
    let (rig, llm) = start(&[]);
    offered(&rig, QUESTION);
    assert_eq!(llm.count(), 0);
    offered(&rig, "Hmm, whatever you think best.");
    assert_eq!(llm.count(), 1);
}

#[test]
fn its_tokens_count_against_the_savings() {
    let (llm, suite) = (Provider::start(PLAIN), Folder::suite(&[(QUESTION, &["list_invoices"])]));
    let score = |flags: &[&str]| -> Value {
        let mut command = toolsieve();
        command.arg("eval").arg(suite.path()).args(["--model", "none", "--no-baselines"]).args(flags);
        report(&mut command)["suites"][0]["scores"][0].clone()
    };
    let chooser = ["--chooser-url", &llm.url, "--chooser-model", "small", "--chooser-timeout", "100"];
    let (alone, helped) = (score(&[]), score(&chooser));
    let paid = helped["chooser_tokens"].as_f64().unwrap();
    assert!(paid > 500.0 && llm.count() == 1);
    assert_eq!(helped["tokens"].as_f64().unwrap(), alone["tokens"].as_f64().unwrap() + paid);
    assert!(helped["bill"]["uncached"].as_f64() > alone["bill"]["uncached"].as_f64());
    let free = score(&[&chooser[..], &["--price", "small input=0;gpt-5.6 input=2"]].concat());
    assert_eq!(free["bill"], alone["bill"]);
    llm.script([Step::Fail(401, "no")]);
    assert_eq!((&helped["chooser_failures"], &score(&chooser)["chooser_failures"]), (&0.into(), &1.into()));
}
