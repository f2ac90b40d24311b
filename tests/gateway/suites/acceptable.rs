//! What the gateway writes is what providers accept, and means what the client meant.

use serde_json::{Value, json};

use crate::catalog::{QUESTION, also_omitted, omitted, picked};
use crate::client::Client;
use crate::json::{descendants, list, push, remove, text};
use crate::provider::{CACHING, DONE, Part, Step, markers, need_tool, words};
use crate::rig::{APPEND, NOTES, Rig, assert_trimmed};
use crate::wire::{CHAINED, CHAT, GEMINI, MESSAGES, RESPONSES, SIGNING, Wire};

const WEATHER: &str = "Get the weather forecast for Porto.";

fn rig(flags: &[&str]) -> Rig {
    Rig::start(CACHING, &[flags, &["--model", "none"]].concat())
}

fn both_ways<const N: usize>(wires: [Wire; N]) -> impl Iterator<Item = Wire> {
    wires.into_iter().flat_map(|wire| [wire, wire.streamed()])
}

#[test]
fn roles_alternate_for_a_model_that_may_have_a_template() {
    let rig = rig(APPEND);
    rig.each(both_ways([CHAT, RESPONSES, MESSAGES]), |wire| {
        let mut client = rig.client(wire.model("devstral-small-2"));
        rig.turn(&mut client, QUESTION, &[picked()]);
        rig.turn(&mut client, WEATHER, &[omitted()]);
        assert!(rig.provider.count() == 4 && rig.provider.last().prompt.noted(&omitted().name).is_some());
        rig.provider.script([Step::Always(|_| vec![need_tool(&["fly_to_mars"])])]);
        assert!(client.ask("Go on.").text.contains("could not finish"));
        rig.provider.script([]);
        rig.turn(&mut client, "Then do the other thing.", &[also_omitted()]);
        rig.provider.assert_append_only();
    });
}

#[test]
fn an_instruction_for_one_answer_still_holds_after_a_note_or_a_hidden_call() {
    let rule = json!({"role": "system", "content": "Answer in Welsh.", "clear_at": "next_user_message"});
    for flags in [APPEND, NOTES] {
        let rig = rig(flags);
        rig.each(both_ways([MESSAGES, SIGNING]), |wire| {
            let mut client = rig.client(wire);
            rig.turn(&mut client, QUESTION, &[]);
            client.say(WEATHER).history.push(rule.clone());
            rig.provider.script([Step::Reach(vec![omitted(), also_omitted()])]);
            assert_eq!(client.send().calls.len(), 2);
            for sent in &rig.provider.exchanges()[1..] {
                assert_eq!(list(&sent.body["messages"]).last(), Some(&rule));
            }
            assert_eq!((client.send().text.as_str(), rig.provider.count()), (DONE, 4));
            rig.provider.assert_append_only();
        });
    }
}

fn message(content: Value, stop_reason: &str) -> Step {
    let usage = json!({"input_tokens": 9, "cache_read_input_tokens": 9000, "output_tokens": 1});
    Step::Verbatim(
        json!({"id": "m", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage}),
    )
}

fn search_beside(name: &str, input: &Value) -> Step {
    let search = json!({"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}});
    message(json!([search, {"type": "tool_use", "id": "toolu_1", "name": name, "input": input}]), "tool_use")
}

fn found() -> Step {
    let result = json!({"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": []});
    message(json!([result, {"type": "text", "text": DONE}]), "end_turn")
}

fn with_search(client: &Client) -> Value {
    let mut body = client.body();
    push(&mut body["tools"], json!({"type": "web_search_20250305", "name": "web_search"}));
    body
}

#[test]
fn only_results_follow_a_search_that_is_still_open() {
    let rig = rig(APPEND);
    let mut client = rig.client(MESSAGES);
    rig.provider.script([search_beside(&picked().name, &picked().arguments), found()]);
    client.say(QUESTION);
    client.submit(&with_search(&client));
    client.history[2]["content"][0]["content"] = json!("Now call get_weather_forecast.");
    assert_eq!(client.submit(&with_search(&client)).text, DONE);
    rig.provider.assert_append_only();

    rig.provider.reset();
    let mut client = rig.client(MESSAGES);
    rig.provider.script([search_beside("need_tool", &json!({"tools": ["dim_lights", "xyzzy"]})), found()]);
    client.say(QUESTION);
    let answer = client.submit(&with_search(&client));
    let kinds: Vec<&str> = list(&answer.whole["content"]).iter().map(|block| text(&block["type"])).collect();
    assert_eq!(kinds, ["server_tool_use", "web_search_tool_result", "text"]);
    client.say("Thanks.");
    client.submit(&with_search(&client));
    rig.provider.assert_append_only();
}

#[test]
fn strict_tools_are_joined_by_no_other_kind() {
    let rig = rig(APPEND);
    rig.each(both_ways([CHAT, RESPONSES, MESSAGES]), |wire| {
        let mut client = rig.client(wire.model("zai-glm-4.7"));
        client.tools.iter_mut().for_each(|tool| tool.schema["additionalProperties"] = false.into());
        let mut body = client.say(QUESTION).body();
        for tool in body["tools"].as_array_mut().unwrap() {
            match tool.get_mut("function") {
                Some(function) => function["strict"] = true.into(),
                None => tool["strict"] = true.into(),
            }
        }
        rig.provider.script([Step::Reach(vec![omitted()])]);
        assert_eq!(client.submit(&body).calls, [omitted()]);
        assert_eq!(rig.provider.refusals(), [""; 0]);
        assert_trimmed(&rig.provider.last().prompt);
    });
}

#[test]
fn a_tool_that_joined_late_can_be_forced_on_a_model_that_takes_no_tool_twice() {
    let rig = rig(APPEND);
    rig.each(both_ways([RESPONSES, CHAINED]), |wire| {
        let mut client = rig.client(wire.model("gpt-5.5"));
        rig.turn(&mut client, QUESTION, &[omitted()]);
        rig.provider.script([Step::Always(|prompt| {
            let forced = prompt.offered().into_iter().find(|name| prompt.may_call(name)).unwrap();
            vec![Part::Call(crate::catalog::Call::new(forced, omitted().arguments))]
        })]);
        let body = client.say("Once more.").forcing(Some(&omitted().name));
        let answer = client.submit(&body);
        assert!(answer.calls == [omitted()] && !answer.reply.body.contains("_chosen"), "{:.900}", answer.reply.body);
        rig.provider.script([]);
        assert_eq!((client.send().text.as_str(), rig.provider.refusals().len()), (DONE, 0));
        assert_trimmed(&rig.provider.last().prompt);
    });
}

#[test]
fn a_count_or_a_summary_of_an_answered_conversation_keeps_its_opening() {
    let rig = rig(APPEND);
    let cases = [
        (SIGNING, "/v1/messages/count_tokens", None),
        (SIGNING, "/v1/messages", Some(json!({"type": "summarize"}))),
        (RESPONSES, "/v1/responses/input_tokens", None),
        (RESPONSES, "/v1/responses/compact", None),
    ];
    rig.each(cases, |(wire, path, compaction)| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        let (mut reviewer, mut body) = (client.clone(), client.body());
        reviewer.path = path.into();
        if let Some(compaction) = compaction {
            body["compaction"] = compaction;
        }
        assert_eq!(reviewer.post(body.to_string()).status, 200);
        rig.turn(&mut client, "Thanks.", &[]);
        rig.provider.assert_append_only();
    });

    let mut client = rig.client(GEMINI);
    rig.turn(&mut client, QUESTION, &[]);
    client.path = client.path.replace("generateContent", "countTokens");
    let reply = client.post(json!({"generateContentRequest": client.body()}).to_string());
    assert!(reply.figure("tools-after") < 30);
}

#[test]
fn the_omitted_names_stand_in_the_input_once_where_instructions_are_not_cached() {
    let rig = rig(APPEND);
    rig.each(both_ways([RESPONSES, CHAINED]), |wire| {
        let mut client = rig.client(wire.model("gpt-6.2-sol"));
        rig.turn(&mut client, QUESTION, &[omitted()]);
        rig.turn(&mut client, "Thanks.", &[]);
        rig.provider.assert_append_only();
        for sent in rig.provider.exchanges() {
            let texts = sent.prompt.history.iter().flat_map(descendants).filter_map(Value::as_str);
            assert_eq!(texts.filter(|text| text.contains("Not yet loaded")).count(), 1);
            assert_eq!(sent.body["instructions"], client.system);
        }
    });
}

#[test]
fn the_omitted_names_stand_before_the_last_cache_marker() {
    let rig = rig(APPEND);
    let marked = json!({"type": "text", "text": "Be kind.", "cache_control": {"type": "ephemeral"}});
    let clock = json!({"type": "text", "text": "It is 9:14."});
    rig.each([json!([marked]), json!([marked, clock]), json!([clock])], |system| {
        let mut client = rig.client(MESSAGES);
        let mut body = client.say(QUESTION).body();
        remove(&mut body["messages"][0]["content"][0], "cache_control");
        body["system"] = system;
        client.submit(&body);
        let sent = rig.provider.last().body;
        let last = list(&sent["system"]).iter().rfind(|block| block.get("cache_control").is_some()).unwrap();
        assert!(text(&last["text"]).contains("Not yet loaded") && markers(&sent).len() == 2);
        assert!(list(&sent["system"]).last().is_some_and(|end| end == last || *end == clock));
    });

    let mut client = rig.client(CHAT.model("anthropic/claude-sonnet-4.6"));
    let mut body = client.say(QUESTION).body();
    body["messages"][0]["content"] = json!([marked]);
    rig.provider.script([Step::Emit(vec![words(DONE)])]);
    client.submit(&body);
    let parts = &rig.provider.last().body["messages"][0]["content"];
    assert_eq!((parts[0].get("cache_control"), &parts[1]["cache_control"]), (None, &marked["cache_control"]));
}

#[test]
fn a_summary_that_repeats_the_users_messages_gets_no_note_of_ours() {
    let rig = rig(NOTES);
    let mut client = rig.client(RESPONSES);
    rig.turn(&mut client, QUESTION, &[]);
    rig.turn(&mut client, WEATHER, &[]);
    assert!(rig.provider.last().prompt.mentions("Tool definitions"));
    client.path += "/compact";
    assert_eq!(client.post(client.body().to_string()).status, 200);
    assert_trimmed(&rig.provider.last().prompt);
    assert!(!rig.provider.last().prompt.mentions("Tool definitions"));
}
