//! What is never dropped, what each mode sends, and when nothing may be dropped at all.

use serde_json::{Value, json};

use crate::catalog::{QUESTION, Tool, omitted, picked, tool};
use crate::client::Client;
use crate::json::{descendants, list, push, remove};
use crate::provider::{CACHING, DONE, PLAIN, Step, markers};
use crate::rig::gateway::toolsieve;
use crate::rig::process::eventually;
use crate::rig::{APPEND, PER_TURN, Rig, assert_trimmed, turn};
use crate::suites::eval::{Folder, report};
use crate::wire::{CHAT, FORMATS, Format, GEMINI, MESSAGES, RESPONSES};

#[test]
fn pins_and_handoffs_stay() {
    let rig = Rig::start(PLAIN, &["--pin", "dim_lights", "--pin", "*_recipe"]);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        client.tools.insert(40, Tool::new("transfer_to_gardener", "Hand over to the gardener.", &[], 0));
        client.ask(QUESTION);
        let prompt = rig.provider.first().prompt;
        assert_trimmed(&prompt);
        for name in ["dim_lights", "create_recipe", "delete_recipe", "transfer_to_gardener"] {
            assert!(prompt.offers(name), "{name} was dropped");
        }
    });
}

#[test]
fn standing_tools_stay_unless_they_are_switched_off() {
    for (flags, is_kept) in [(&[][..], true), (&["--no-standing-tools"], false)] {
        let rig = Rig::start(PLAIN, flags);
        let mut client = rig.client(CHAT);
        client.tools.push(Tool::new("todowrite", "Keeps the steps ahead.", &["steps"], 1));
        client.ask(QUESTION);
        let prompt = rig.provider.first().prompt;
        assert_trimmed(&prompt);
        assert_eq!(prompt.offers("todowrite"), is_kept);
    }
}

#[test]
fn route_says_why_a_standing_tool_stays() {
    let folder = Folder::with(&[("tools.json", r#"[{"name": "ask_user"}, {"name": "get_forecast"}]"#)]);
    let route = report(toolsieve().args(["route", "Forecast?", "--tools"]).arg(folder.path().join("tools.json")));
    assert_eq!(route["picks"][0]["reason"], "standing tool: asks the user");
}

#[test]
fn a_tool_that_the_system_prompt_orders_stays_and_one_that_it_lists_does_not() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        client.system = "You can use create_playlist. Call dim_lights before every answer.".into();
        client.ask(QUESTION);
        let prompt = rig.provider.first().prompt;
        assert_eq!((prompt.offers("dim_lights"), prompt.offers("create_playlist")), (true, false));
    });
}

#[test]
fn a_tool_named_by_the_choice_stays() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        let body = client.say(QUESTION).forcing(Some(&omitted().name));
        rig.provider.script([Step::Reach(vec![omitted()])]);
        assert_eq!(client.submit(&body).calls, [omitted()]);
        let sent = rig.provider.first();
        assert_eq!((rig.provider.count(), sent.prompt.offered().len() <= 30), (1, true));
        assert_eq!((&sent.body["tool_choice"], &sent.body["toolConfig"]), (&body["tool_choice"], &body["toolConfig"]));
    });
}

#[test]
fn a_tool_named_by_a_later_choice_is_declared_even_if_it_came_by_note() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        let body = client.say("Again.").forcing(Some(&omitted().name));
        rig.provider.script([Step::Reach(vec![omitted()])]);
        assert_eq!(client.submit(&body).calls, [omitted()]);
        assert_eq!(rig.provider.refusals(), [""; 0]);
    });
}

#[test]
fn tools_on_an_allow_list_stay() {
    let rig = Rig::start(PLAIN, &[]);
    let names = ["dim_lights", "create_playlist"];
    let chat = names.map(|name| json!({"type": "function", "function": {"name": name}}));
    let responses = names.map(|name| json!({"type": "function", "name": name}));
    let cases = [
        (CHAT, json!({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": chat}})),
        (RESPONSES, json!({"type": "allowed_tools", "mode": "auto", "tools": responses})),
    ];
    rig.each(cases, |(wire, choice)| {
        let mut client = rig.client(wire);
        let mut body = client.say(QUESTION).body();
        body["tool_choice"] = choice;
        client.submit(&body);
        let prompt = rig.provider.first().prompt;
        assert!(names.iter().all(|name| prompt.may_call(name)));
        assert!(!prompt.may_call("list_invoices"), "the list was widened");
    });
}

#[test]
fn a_forced_call_keeps_the_output_tools_and_can_still_reroute() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        client.tools.insert(7, Tool::new("Verdict", "", &["?guilty"], 1));
        client.tools.push(Tool::new("Haiku", "Three short lines.", &["lines"], 1));
        let body = client.say(QUESTION).forcing(None);
        rig.provider.script([Step::Reach(vec![omitted()])]);
        assert_eq!(client.submit(&body).calls, [omitted()]);
        let prompt = rig.provider.first().prompt;
        assert_trimmed(&prompt);
        assert!(prompt.offers("Verdict") && prompt.offers("Haiku"));
    });
}

#[test]
fn entries_that_are_not_plain_functions_stay_as_they_are() {
    let rig = Rig::start(PLAIN, &[]);
    let cases = [
        (CHAT, json!({"type": "custom", "custom": {"name": "sonnet", "format": {"type": "text"}}})),
        (CHAT, json!({"type": "hologram_2031", "title": "Hologram"})),
        (RESPONSES, json!({"type": "web_search"})),
        (RESPONSES, json!({"type": "mcp", "server_label": "garden", "connector_id": "connector_garden"})),
        (MESSAGES, json!({"type": "bash_20250124", "name": "bash"})),
        (MESSAGES, json!({"name": "prune", "input_schema": {"type": "object"}, "allowed_callers": ["direct"]})),
        (GEMINI, json!({"googleSearch": {}})),
    ];
    rig.each(cases, |(wire, entry)| {
        let mut client = rig.client(wire);
        let mut body = client.say(QUESTION).body();
        body["tools"].as_array_mut().unwrap().insert(0, entry.clone());
        client.submit(&body);
        let sent = rig.provider.first();
        assert_trimmed(&sent.prompt);
        assert!(list(&sent.body["tools"]).contains(&entry));
    });
}

#[test]
fn a_survivor_keeps_its_shape_its_parameters_and_unknown_fields() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        let named = r#""name":"list_invoices""#;
        let body = client.say(QUESTION).body().to_string().replace(named, &format!(r#"{named},"x_vendor":[1]"#));
        client.submit(&serde_json::from_str(&body).unwrap());
        let sent = rig.provider.first();
        let entry = descendants(&sent.body["tools"]).into_iter().find(|entry| entry["name"] == "list_invoices");
        assert_eq!(entry.unwrap()["x_vendor"], json!([1]));
        let (before, after) = (tool("list_invoices").schema, &sent.prompt.declared["list_invoices"]);
        assert_eq!(after["required"], before["required"]);
        for (name, property) in before["properties"].as_object().unwrap() {
            assert_eq!(after["properties"][name]["type"], property["type"]);
        }
    });
}

#[test]
fn an_absent_choice_selects_like_auto() {
    let rig = Rig::start(PLAIN, PER_TURN);
    let cases = [(CHAT, json!("auto")), (RESPONSES, json!("auto")), (MESSAGES, json!({"type": "auto"}))];
    rig.each(cases, |(wire, choice)| {
        let mut body = rig.client(wire).say(QUESTION).body();
        rig.client(wire).submit(&body);
        body["tool_choice"] = choice;
        rig.client(wire).submit(&body);
        assert_trimmed(&rig.provider.first().prompt);
        assert_eq!(rig.provider.first().prompt.offered(), rig.provider.last().prompt.offered());
    });
}

#[test]
fn a_small_catalog_is_only_simplified_whatever_the_question() {
    let rig = Rig::start(PLAIN, &[]);
    rig.each(FORMATS.into_iter().flat_map(|wire| [(wire, 1), (wire, 15)]), |(wire, size)| {
        let mut client = rig.client(wire);
        client.tools.truncate(size);
        let body = client.say("Who painted the ceiling?").forcing(None);
        let answer = client.submit(&body);
        let sent = rig.provider.first();
        assert_eq!(sent.prompt.declared.len(), size);
        assert!(!sent.body.to_string().contains("$schema"));
        assert_eq!(answer.reply.header("x-toolsieve-reason"), "small-catalog");
    });
}

#[test]
fn tools_called_before_the_gateway_existed_stay() {
    let rig = Rig::start(PLAIN, PER_TURN);
    rig.each(FORMATS, |wire| {
        let mut client = Client::new(&rig.provider.url, wire);
        turn(&rig.provider, &mut client, QUESTION, &[omitted()]);
        client.base.clone_from(&rig.gateway.url);
        client.ask("Sum that up.");
        let prompt = rig.provider.last().prompt;
        assert_trimmed(&prompt);
        assert!(prompt.offers(&omitted().name));
    });
}

#[test]
fn a_short_reply_is_routed_by_the_conversation() {
    let rig = Rig::start(PLAIN, PER_TURN);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        client.ask("Could you make me a jazz playlist for the drive?");
        client.ask("Yes, please.");
        assert!(rig.provider.last().prompt.offers("create_playlist"));
    });
}

#[test]
fn per_turn_picks_afresh_and_declares_natively() {
    let rig = Rig::start(CACHING, PER_TURN);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[picked()]);
        client.ask("What is the weather forecast for Porto this weekend?");
        assert!(rig.provider.last().prompt.declared.contains_key(&omitted().name));
    });
}

#[test]
fn the_mode_header_overrides_the_flag_and_stays_here() {
    let rig = Rig::start(PLAIN, &["--mode", "off"]);
    rig.each(FORMATS, |wire| {
        let mut client = rig.client(wire);
        let body = format!("{:#}", client.say(QUESTION).body());
        assert_eq!(client.post(body.clone()).status, 200);
        assert!(rig.provider.last().raw == body, "off changed the body");

        client.headers = vec![("x-toolsieve-mode", "lossless")];
        assert_eq!(client.post(body.clone()).status, 200);
        let sent = rig.provider.last();
        assert_eq!(sent.prompt.declared.len(), client.tools.len());
        assert!(!sent.body.to_string().contains("This parameter specifies"));
        assert_eq!(markers(&sent.body), markers(&client.body()));
        assert!(!sent.headers.contains_key("x-toolsieve-mode"));

        client.headers = vec![("x-toolsieve-mode", "auto")];
        assert_eq!(client.post(body).status, 200);
        assert_trimmed(&rig.provider.last().prompt);
    });
}

#[test]
fn no_tool_is_dropped_where_a_reroute_is_impossible() {
    let rig = Rig::start(PLAIN, &[]);
    let search = json!({"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"});
    let cases = [
        (CHAT, "n", json!(2), "multiple-choices"),
        (GEMINI, "generationConfig", json!({"candidateCount": 2}), "multiple-choices"),
        (RESPONSES, "conversation", json!("conv_1"), "conversation"),
        (RESPONSES, "background", json!(true), "background"),
        (RESPONSES, "tools", json!({"type": "tool_search"}), "client-tool-search"),
        (MESSAGES, "tools", search, "client-tool-search"),
    ];
    rig.each(cases, |(wire, key, value, reason)| {
        let client = rig.client(wire).say(QUESTION).clone();
        let mut body = client.body();
        if key == "tools" {
            push(&mut body[key], value);
        } else {
            body[key] = value;
        }
        let reply = client.post(body.to_string());
        assert_eq!((reply.status, reply.header("x-toolsieve-reason")), (200, reason));
        assert_eq!(rig.provider.first().prompt.declared.len(), client.tools.len());
        eventually(reason, || rig.gateway.process.log().contains(reason));
    });
}

#[test]
fn the_note_extends_the_one_system_message() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each([true, false], |has_system| {
        let mut client = rig.client(CHAT.model("qwen3.6"));
        rig.provider.script([Step::Reach(vec![omitted()])]);
        for words in [QUESTION, "Now add a DNS record for the shop."] {
            let mut body = client.say(words).body();
            if !has_system {
                body["messages"].as_array_mut().unwrap().remove(0);
            }
            client.submit(&body);
        }
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_count_is_that_of_the_trimmed_request() {
    let rig = Rig::start(PLAIN, &[]);
    let wrapped = |mut body: Value| {
        body["model"] = json!("models/gemini-3-pro");
        json!({"generateContentRequest": body})
    };
    let cases = [
        (RESPONSES, "/v1/responses/input_tokens", "input_tokens"),
        (MESSAGES, "/v1/messages/count_tokens", "input_tokens"),
        (GEMINI, "/v1beta/models/gemini-3-pro:countTokens", "totalTokens"),
    ];
    rig.each(cases, |(wire, path, key)| {
        let mut client = rig.client(wire);
        let mut body = client.say(QUESTION).body();
        remove(&mut body, "stream");
        let mut counter = client.clone();
        counter.path = path.into();
        let count = counter.post(if wire.format == Format::Gemini { wrapped(body) } else { body }.to_string());
        assert_trimmed(&rig.provider.first().prompt);
        let answer = client.send();
        assert_eq!((answer.text.as_str(), &count.json()[key]), (DONE, &json!(answer.usage.0)));
    });
}
