//! What some servers, models and clients do otherwise than the rest.

use serde_json::{Value, json};

use crate::catalog::{Call, QUESTION, Tool, omitted, picked};
use crate::client::Reply;
use crate::json::remove;
use crate::provider::{CACHING, DONE, PLAIN, Part, Step, need_tool, words};
use crate::rig::{APPEND, NOTES, Rig};
use crate::wire::{CHAT, GEMINI, MESSAGES, RESPONSES};

fn chat_call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn calling(call: Value) -> Step {
    let choice = json!({"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"});
    Step::Verbatim(json!({"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}))
}

#[test]
fn ids_made_of_a_tools_name_do_not_cross_conversations() {
    let rig = Rig::start(CACHING, NOTES);
    let mut bob = rig.client(CHAT);
    bob.tools.push(Tool::new("listUnpaidInvoices2", QUESTION, &[], 0));
    let mut alice = bob.clone();
    let answer = || calling(chat_call("functions.listUnpaidInvoices2:0", "listUnpaidInvoices2", "{}"));
    rig.provider.script([answer(), Step::Emit(vec![words("For Alice."), need_tool(&["dim_lights"])]), answer()]);
    bob.ask(QUESTION);
    alice.ask("List the unpaid invoices of customer 43.");
    bob.send();
    assert!(!rig.provider.last().prompt.mentions("For Alice."));
}

#[test]
fn a_client_may_make_up_the_ids_that_the_provider_left_out() {
    let rig = Rig::start(CACHING, NOTES);
    let mut client = rig.client(GEMINI.model("gemini-2.5-flash"));
    rig.provider.script([Step::Reach(vec![omitted()])]);
    client.ask(QUESTION);
    let id = json!("own_5f0c1d2e3a4b5c6d");
    client.history[1]["parts"][0]["functionCall"]["id"] = id.clone();
    client.history[2]["parts"][0]["functionResponse"]["id"] = id;
    client.send();
    rig.provider.assert_append_only();
}

#[test]
fn a_signature_that_was_on_a_hidden_call_costs_one_unseen_refusal_once_lost() {
    let mut rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(GEMINI);
    rig.provider.script([Step::Emit(vec![need_tool(&["dim_lights"]), Part::Call(picked())])]);
    assert_eq!(client.ask(QUESTION).calls, [picked()]);
    rig.restart_without_state(&mut client);
    assert_eq!((client.send().text.as_str(), rig.provider.refusals().len()), (DONE, 1));
}

#[test]
fn a_follow_up_without_tools_loses_the_reasoning_of_a_hidden_call() {
    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(RESPONSES.streamed());
    rig.provider.script([Step::Emit(vec![words("Let me look."), need_tool(&["dim_lights"])])]);
    client.ask(QUESTION);
    let mut body = client.say("Sum that up.").body();
    remove(&mut body, "tools");
    assert_eq!(client.submit(&body).text, DONE);
    assert!(rig.provider.last().prompt.calls.is_empty() && rig.provider.refusals().is_empty());
}

#[test]
fn use_tool_with_broken_json_gets_the_one_repair() {
    let rig = Rig::start(CACHING, NOTES);
    let broken = chat_call("call_1", "use_tool", r#"{"name": "get_weather_forecast", "arguments": {"city": "a "b""#);
    let asks = Step::Emit(vec![need_tool(&[&omitted().name])]);
    rig.provider.script([asks, calling(broken), Step::Reach(vec![omitted()])]);
    assert_eq!(rig.client(CHAT).ask(QUESTION).calls, [omitted()]);
    assert!(rig.provider.last().prompt.mentions("the arguments are not JSON"));
}

#[test]
fn a_result_that_loads_a_tool_still_says_that_the_call_was_not_run() {
    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(MESSAGES);
    let wrong = Part::Call(Call::new(&omitted().name, json!({"place": "Porto"})));
    rig.provider.script([Step::Emit(vec![wrong, Part::Call(picked())])]);
    assert_eq!(client.ask(QUESTION).calls, [picked()]);
    client.send();
    let prompt = rig.provider.last().prompt;
    assert!(prompt.mentions("The call was not run") && prompt.offers(&omitted().name));
    rig.provider.assert_append_only();
}

#[test]
fn a_streamed_call_without_arguments_keeps_its_place() {
    let rig = Rig::start(PLAIN, &["--pin", "get_*"]);
    let chunk = |delta, end: Value| json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": end}]});
    let fragment = |index: usize, name, arguments| {
        let mut call = chat_call(name, name, arguments);
        call["index"] = index.into();
        chunk(json!({"tool_calls": [call]}), Value::Null)
    };
    let events = [fragment(0, "get_quote", ""), fragment(1, "get_refund", "{}"), chunk(json!({}), json!("tool_calls"))];
    rig.provider.script([Step::Verbatim(json!(events))]);
    let stream = Reply::read(rig.client(CHAT.streamed()).say(QUESTION).open()).body;
    assert!(stream.find("get_quote").unwrap() < stream.find("get_refund").unwrap());
}

#[test]
fn a_failed_response_keeps_its_cause_and_shows_nothing_of_ours() {
    let rig = Rig::start(PLAIN, &[]);
    let error = json!({"code": "context_length_exceeded", "message": "too long"});
    let hidden = json!([{"type": "function_call", "name": "need_tool", "call_id": "k", "arguments": "{}"}]);
    let failed =
        json!({"id": "r", "status": "failed", "error": error, "output": hidden, "tools": [{"name": "need_tool"}]});
    let created = json!({"type": "response.created", "response": {"id": "r"}});
    let ended = json!({"type": "response.failed", "response": failed});
    let cases = [json!([created, {"type": "error", "error": error}, ended]), json!([created, ended]), failed];
    rig.each(cases, |answer| {
        let streams = answer.is_array();
        rig.provider.script([Step::Verbatim(answer)]);
        let body =
            Reply::read(rig.client(if streams { RESPONSES.streamed() } else { RESPONSES }).say(QUESTION).open()).body;
        let end = if streams { body.split_once("event: response.failed").expect("the last event").1 } else { &body };
        assert!(end.contains("context_length_exceeded") && !body.contains("need_tool"), "{body:.600}");
    });
}

#[test]
fn a_tool_named_like_a_final_error_still_gets_the_fallback() {
    let rig = Rig::start(PLAIN, &[]);
    rig.provider.script([Step::Fail(400, "Invalid schema for function 'get_billing'")]);
    assert_eq!(rig.client(CHAT).ask(QUESTION).reply.header("x-toolsieve-fallback"), "original");
}

#[test]
fn a_coding_agent_keeps_its_shell() {
    let rig = Rig::start(PLAIN, &[]);
    let mut client = rig.client(MESSAGES);
    client.tools.push(Tool::new("Bash", "Runs a command.", &["command"], 1));
    client.ask(QUESTION);
    assert!(rig.provider.first().prompt.declared.contains_key("Bash"));
}

#[test]
fn a_marker_is_found_in_a_content_that_is_a_list_of_parts() {
    let rig = Rig::start(PLAIN, &[]);
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "I lack a lamp."}]});
    let parts = |text: &str| json!([thinking, {"type": "text", "text": text}]);
    let whole = |text| json!({"choices": [{"message": {"role": "assistant", "content": parts(text)}}]});
    let chunk = |content: Value, end: Value| json!({"id": "c", "choices": [{"index": 0, "delta": {"content": content}, "finish_reason": end}]});
    let streamed = json!([chunk(parts("NEED_"), Value::Null), chunk(json!("TOOL:dim_lights"), json!("stop"))]);
    rig.each([whole("NEED_TOOL:dim_lights"), streamed], |answer| {
        let wire = if answer.is_array() { CHAT.streamed() } else { CHAT };
        rig.provider.script([Step::Verbatim(answer)]);
        let answer = rig.client(wire).ask(QUESTION);
        assert!(answer.text == DONE && !answer.reply.body.contains("NEED_"), "{}", answer.reply.body);
        let again = rig.provider.last();
        assert!(again.prompt.offers("dim_lights"));
        assert_eq!(again.body["messages"][2]["content"], parts("NEED_TOOL:dim_lights"));
    });

    let in_parts = json!([{"type": "text", "text": "Paid."}]);
    rig.provider.script([Step::Verbatim(json!([chunk(in_parts.clone(), json!("stop"))]))]);
    assert!(Reply::read(rig.client(CHAT.streamed()).say(QUESTION).open()).body.contains(&in_parts.to_string()));
}

#[test]
fn a_hidden_call_without_an_id_gets_one_that_mistral_takes() {
    let rig = Rig::start(PLAIN, &["--model", "none"]);
    rig.provider.script([calling(chat_call("", "need_tool", r#"{"tools":["dim_lights"]}"#))]);
    assert_eq!(rig.client(CHAT).ask(QUESTION).text, DONE);
    let sent = rig.provider.last().body;
    let id = sent["messages"][3]["tool_call_id"].as_str().unwrap();
    assert!(id.len() == 9 && id.chars().all(|letter| letter.is_ascii_alphanumeric()), "{id}");
}

#[test]
fn streamed_reasoning_goes_back_as_an_unstreamed_answer_has_it() {
    let rig = Rig::start(PLAIN, &["--model", "none"]);
    let detail =
        |key: &str, value: &str| json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, key: value}]});
    let thought = |text: &str| json!([{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]);
    let signed = json!([{"type": "reasoning.text", "index": 0, "text": "A lamp.", "signature": "c2ln"}]);
    let cases = [
        (vec![detail("text", "A "), detail("text", "lamp."), detail("signature", "c2ln")], "reasoning_details", signed),
        (vec![json!({"content": thought("A ")}), json!({"content": thought("lamp.")})], "content", thought("A lamp.")),
        (vec![json!({"reasoning_content": ""})], "reasoning_content", json!("")),
    ];
    rig.each(cases, |(mut deltas, key, whole)| {
        deltas.push(json!({"tool_calls": [chat_call("k", "need_tool", r#"{"tools":["dim_lights"]}"#)]}));
        let chunks = deltas.iter().map(|delta| json!({"id": "c", "choices": [{"index": 0, "delta": delta}]}));
        rig.provider.script([Step::Verbatim(chunks.collect())]);
        Reply::read(rig.client(CHAT.streamed()).say(QUESTION).open());
        assert_eq!(rig.provider.last().body["messages"][2][key], whole);
    });
}

#[test]
fn a_late_tools_own_namespace_goes_back_to_the_provider_and_not_to_the_client() {
    let rig = Rig::start(CACHING, &["--model", "none", "--native-premium", "0"]);
    let (mut client, Call { name, arguments }) = (rig.client(RESPONSES.model("gpt-5.4")), omitted());
    let call = json!({"type": "function_call", "call_id": "k", "name": name, "namespace": name, "arguments": arguments.to_string()});
    let usage = json!({"input_tokens": 9, "output_tokens": 1});
    let answer =
        json!({"id": "r", "status": "completed", "output": [call], "usage": usage, "tools": [], "instructions": ""});
    rig.provider.script([Step::Emit(vec![need_tool(&[&name])]), Step::Verbatim(answer)]);
    let answer = client.ask(QUESTION);
    assert!(answer.calls == [omitted()] && answer.whole["output"][0].get("namespace").is_none());
    client.send();
    assert!(rig.provider.last().body["input"].as_array().unwrap().contains(&call));
}

#[test]
fn a_member_of_a_built_in_toolset_is_not_taken_for_the_function_of_its_name() {
    let rig = Rig::start(PLAIN, &["--model", "none"]);
    let call = json!({"type": "tool_use", "id": "k", "toolset_name": "home", "name": "dim_lights", "input": {"by": 3}});
    rig.provider.script([Step::Verbatim(json!({"content": [call], "stop_reason": "tool_use"}))]);
    let reply = Reply::read(rig.client(MESSAGES).say(QUESTION).open());
    assert_eq!((&reply.json()["content"], rig.provider.count()), (&json!([call]), 1));
}
