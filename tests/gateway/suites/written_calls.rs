//! A small model that writes its call as text where the tool is not declared.

use crate::catalog::{QUESTION, omitted, picked};
use crate::client::Client;
use crate::provider::{CACHING, DONE, PLAIN, Part, Prompt, Step, need_tool, words};
use crate::rig::{NOTES, Rig};
use crate::wire::{CHAT, OLLAMA, SIGNING, WIRES};

const WRITTEN: &str = "\n{\"name\": \"get_weather_forecast\", \"arguments\": {\"city\": \"Bergen\", \"days\": 1}}";

/// Asks for the tool, but can call it only natively.
fn cannot_use_notes(prompt: &Prompt) -> Vec<Part> {
    let name = omitted().name;
    match (prompt.may_call(&name), prompt.reaches(&name)) {
        (true, _) => vec![Part::Call(omitted())],
        (_, true) => vec![words(WRITTEN)],
        _ => vec![need_tool(&[&name])],
    }
}

fn takes_notes(rig: &Rig, client: &Client) -> bool {
    rig.provider.reset();
    client.clone().ask(QUESTION);
    rig.provider.last().prompt.offers("use_tool")
}

#[test]
fn the_client_gets_a_real_call_and_none_of_the_text() {
    let rig = Rig::start(CACHING, &[NOTES, &["--model", "none"]].concat());
    rig.each(WIRES.into_iter().filter(|wire| wire.model != SIGNING.model).chain([OLLAMA.streamed()]), |wire| {
        rig.provider.script([Step::Always(cannot_use_notes)]);
        let mut client = rig.client(wire);
        let answer = client.ask(QUESTION);
        assert_eq!((&*answer.text, answer.calls), ("", vec![omitted()]));
        rig.provider.script([]);
        assert_eq!(client.send().text, DONE);
        assert!(rig.provider.last().prompt.may_call(&omitted().name), "the conversation keeps what worked");
        rig.turn(&mut client, "And the invoices?", &[picked()]);
        assert_eq!(rig.provider.refusals(), [""; 0]);
    });
}

#[test]
fn a_wish_that_is_written_as_a_call_brings_its_tool() {
    let rig = Rig::start(PLAIN, &["--model", "none"]);
    let wish = "```json\n{\"name\": \"need_tool\", \"arguments\": {\"tools\": [\"get_weather_forecast\"]}}\n```";
    rig.each([CHAT, CHAT.streamed()], |wire| {
        rig.provider.script([Step::Emit(vec![words(wish)]), Step::Reach(vec![omitted()])]);
        let answer = rig.client(wire).ask(QUESTION);
        assert_eq!((&*answer.text, answer.calls, rig.provider.count()), ("", vec![omitted()], 2));
    });
}

#[test]
fn text_is_never_made_into_a_call_and_other_json_costs_no_hidden_one() {
    let rig = Rig::start(CACHING, &[NOTES, &["--model", "none"]].concat());
    let cases = [
        (WRITTEN, 2),
        ("{\"name\": \"Ada\", \"age\": 36}", 1),
        ("{\"name\": \"dim_lights\"}", 1),
        ("[{\"name", 1),
        ("```\n", 1),
    ];
    rig.each(WIRES.into_iter().flat_map(|wire| cases.map(|case| (wire, case))), |(wire, (text, calls))| {
        rig.provider.script([Step::Emit(vec![words(text)]), Step::Emit(vec![words(text)])]);
        let answer = rig.client(wire).ask(QUESTION);
        assert_eq!((&*answer.text, answer.calls), (text, vec![]));
        assert_eq!(rig.provider.count(), if wire.model == SIGNING.model { 1 } else { calls });
    });
}

#[test]
fn after_two_such_calls_that_tenants_model_gets_no_more_notes() {
    let rig = Rig::start(CACHING, &[NOTES, &["--model", "none"]].concat());
    let (ours, theirs) = (rig.client(CHAT), rig.client(CHAT));
    for _ in 0..2 {
        assert!(takes_notes(&rig, &ours));
        rig.provider.script([Step::Always(cannot_use_notes)]);
        assert_eq!(ours.clone().ask(QUESTION).calls, [omitted()]);
        // A model that writes the same again was asked for JSON.
        rig.provider.script([Step::Always(|_| vec![words(WRITTEN)])]);
        theirs.clone().ask(QUESTION);
    }
    assert!(!takes_notes(&rig, &ours) && takes_notes(&rig, &theirs));
}
