//! Models without native tool calling: schemas in the prompt, and calls read from the text.

use serde_json::json;

use super::bench::*;
use crate::catalog::{Call, QUESTION, omitted, picked};
use crate::client::RESULT;
use crate::provider::{DONE, PLAIN, Step, words};
use crate::rig::{Rig, each};
use crate::wire::{CHAT, FORMATS, SIGNING, WIRES};

fn json_of(call: &Call) -> String {
    json!({"name": call.name, "arguments": call.arguments}).to_string()
}

fn writing(call: &Call) -> Step {
    Step::Emit(vec![words(&format!("<tool_call>{}</tool_call>", json_of(call)))])
}

#[test]
fn the_client_sees_native_calls_and_the_model_sees_text() {
    let rig = Rig::start(PLAIN, &["--text-tools"]);
    // Without the model that signs its prompt, which has tool calling.
    rig.each(WIRES.into_iter().filter(|wire| wire.model != SIGNING.model), |wire| {
        let mut client = rig.client(wire);
        rig.provider.script([writing(&picked())]);
        let answer = client.ask(QUESTION);
        assert_eq!((answer.calls, &*answer.text), (vec![picked()], ""));
        let first = rig.provider.first().prompt;
        assert!(first.noted(&picked().name).is_some() && first.noted(&omitted().name).is_none());

        rig.provider.script([Step::Emit(vec![words(&format!("NEED_TOOL:{}", omitted().name))]), writing(&omitted())]);
        assert_eq!(client.send().calls, [omitted()]);
        assert_eq!(client.send().text, DONE);
        let last = rig.provider.last().prompt;
        assert!(last.noted(&omitted().name).is_some() && last.mentions("<tool_result>") && last.mentions(RESULT));
        for exchange in rig.provider.exchanges() {
            assert_eq!((exchange.refusal, exchange.prompt.declared.len(), exchange.prompt.calls.len()), (None, 0, 0));
        }
    });
}

#[test]
fn calls_are_read_as_small_models_write_them() {
    let (rig, call) = (Rig::start(PLAIN, &["--text-tools"]), json_of(&picked()));
    let as_string = json!({"name": picked().name, "parameters": picked().arguments.to_string()});
    let person = r#"{"name": "Évora", "arguments": 2}"#;
    let cases = [
        (format!("Let me look.\n<tool_call>\n{call}"), "Let me look.", 1),
        (format!("```json\n{call}\n```"), "", 1),
        (call.clone(), "", 1),
        (format!("<tool_call>{as_string}</tool_call>"), "", 1),
        (format!("<tool_call>{call}</tool_call>\n<tool_call>{call}</tool_call>"), "", 2),
        (
            format!("<tool_call>{call}</tool_call><tool_result>made up</tool_result><tool_call>{call}</tool_call>"),
            "",
            1,
        ),
        (person.to_owned(), person, 0),
    ];
    rig.each(cases, |(written, text, calls)| {
        rig.provider.script([Step::Emit(vec![words(&written)])]);
        let answer = rig.client(CHAT.streamed()).ask(QUESTION);
        assert_eq!((&*answer.text, answer.calls), (text, vec![picked(); calls]));
    });
}

#[test]
fn agents_hand_off_and_run_their_tools() {
    each(FORMATS, |wire| {
        let mut bench = Bench::new(travel::registry().unwrap(), wire, |builder| multilingual(builder).text_tools(true));
        bench.provider.script([Step::Emit(vec![words("NEED_TOOL:get_weather")]), writing(&travel_call("get_weather"))]);
        let reply = bench.ask_with(WEATHER, to("hotel"));
        assert_eq!((agents(&reply), ran(&reply), &*reply.text), (vec!["trip"], vec!["get_weather"], DONE));
        let last = bench.provider.last().prompt;
        assert!(last.declared.is_empty() && last.noted("get_weather").is_some() && last.mentions("light rain"));
    });
}
