//! The outgoing request for each of the eight positions in each format, and what slots do to a cache.

use std::fmt::Write;

use expect_test::{expect, expect_file};
use regex::Regex;
use serde_json::Value;
use toolsieve::agents::{Desk, Options};
use toolsieve::registry::{Registry, Step};

use super::files::assert_mistakes;
use crate::catalog::{QUESTION, Tool, omitted, picked};
use crate::client::Client;
use crate::provider::{CACHING, PLAIN, Provider};
use crate::rig::{APPEND, NOTES, Rig, each, turn};
use crate::suites::agents::bench::{Bench, Folder, RUNTIME, format_name};
use crate::wire::{FORMATS, WIRES, Wire};

const CHAT_POSITIONS: [&str; 4] = ["system", "before_input", "after_input", "after_intermediate"];
const DESK_POSITIONS: [&str; 4] = ["system", "instruction", "intermediate", "current_desk"];

/// One member of the body, or one item of its lists, on each line. Ids differ from run to run.
fn shown(title: &str, body: &Value) -> String {
    let mut text = format!("== {title}\n");
    for (key, value) in body.as_object().unwrap() {
        match value.as_array() {
            Some(items) => items.iter().try_for_each(|item| writeln!(text, "{key}[] {item}")),
            None => writeln!(text, "{key} {value}"),
        }
        .unwrap();
    }
    let issued = Regex::new(
        r#""(id|call_id|tool_call_id|tool_use_id|signature|thinking|thoughtSignature|encrypted_content)":"[^"]*""#,
    );
    issued.unwrap().replace_all(&text, r#""$1":"…""#).into_owned() + "\n"
}

/// An earlier turn, the user's latest message, and a call with its result.
fn chat_request(rig: &Rig, wire: Wire, position: &str, mode: &'static str) -> Value {
    let (direct, tool) = (Provider::start(PLAIN), Tool::new(position, "Looks it up.", &[], 0));
    let mut client = Client::new(&direct.url, wire);
    (client.system, client.tools) =
        ("SYSTEM".into(), vec![Tool { schema: serde_json::json!({"type": "object"}), ..tool.clone() }]);
    turn(&direct, &mut client, "EARLIER", &[]);
    direct.script([crate::provider::Step::Reach(vec![tool.call(0)])]);
    client.ask("INPUT");
    client.base.clone_from(&rig.gateway.url);
    client.headers.push(("x-toolsieve-mode", mode));
    client.send();
    rig.provider.last().body
}

fn desk_request(wire: Wire, position: &str) -> Value {
    let file = format!(
        "model = \"none\"\n[tools.look]\ndescription = \"Looks it up.\"\nprompt = {{ desk = \"{position}\", text = \"SLOT\" }}"
    );
    let bench = Bench::new(Registry::load(Folder::new().write("r.toml", file)).unwrap(), wire, |builder| builder);
    let mut desk = Desk::new("PURPOSE")
        .with_system("SYSTEM")
        .with_instruction("INSTRUCTION")
        .with_original("ORIGINAL")
        .with_prefix("PREFIX");
    desk.push_step(Step::new("look", "{}", "RESULT"));
    desk.set_current("CURRENT");
    let rendered = RUNTIME.block_on(bench.supervisor.render(&desk, &Options::new())).unwrap();
    RUNTIME.block_on(bench.supervisor.step(&mut desk, &Options::new())).unwrap();
    assert_eq!(bench.provider.first().raw, rendered);
    bench.provider.first().body
}

#[test]
fn eight_positions_in_four_formats() {
    let folder = Folder::new();
    let slots = CHAT_POSITIONS
        .map(|position| format!("tools.{position}.prompt = {{ chat = \"{position}\", text = \"SLOT\" }}\n"));
    let rig = Rig::start(PLAIN, &["--registry", &folder.write("r.toml", slots.concat()), "--model", "none"]);
    each(FORMATS, |wire| {
        let mut snapshot = String::new();
        for position in CHAT_POSITIONS {
            let [auto, per_turn] = ["auto", "per-turn"]
                .map(|mode| shown(&format!("chat {position}"), &chat_request(&rig, wire, position, mode)));
            assert_eq!(auto, per_turn);
            snapshot += &auto;
        }
        snapshot
            .extend(DESK_POSITIONS.map(|position| shown(&format!("desk {position}"), &desk_request(wire, position))));
        expect_file![format!("snapshots/{}.txt", format_name(wire))].assert_eq(&snapshot);
    });
}

#[test]
fn slot_text_that_changes_is_appended_in_auto() {
    let slot = |tool: &str, position: &str| {
        format!("tools.{tool}.prompt = {{ chat = \"{position}\", template = \"{tool} heard: {{{{ input }}}}\" }}\n")
    };
    let folder = Folder::new();
    each(CHAT_POSITIONS.chunks(2).zip([APPEND, NOTES]), |(positions, flags)| {
        let file = folder.write("r.toml", slot(&picked().name, positions[0]) + &slot(&omitted().name, positions[1]));
        let rig = Rig::start(CACHING, &[flags, &["--registry", &file, "--model", "none"]].concat());
        rig.each(WIRES, |wire| {
            let (mut client, heard) = (rig.client(wire), |words: &str| rig.provider.last().prompt.mentions(words));
            rig.turn(&mut client, QUESTION, &[picked()]);
            assert!(
                heard(&format!("list_invoices heard: {QUESTION}")) && !heard("get_weather_forecast heard"),
                "only an active tool speaks"
            );
            rig.turn(&mut client, "Once more.", &[omitted()]);
            assert!(heard("list_invoices heard: Once more.") && heard("get_weather_forecast heard: Once more."));
            rig.turn(&mut client, "Once more.", &[]);
            rig.turn(&mut client, "Thanks.", &[picked()]);
            let history = Value::from(rig.provider.last().prompt.history).to_string();
            assert_eq!(
                history.matches("]\\nlist_invoices heard: Once more.").count(),
                1,
                "text that stays is told once"
            );
            assert!(heard("list_invoices heard: Thanks."));
            rig.provider.assert_append_only();
        });
    });
}

#[test]
fn a_position_without_a_renderer_is_refused() {
    assert_mistakes(
        "r.toml",
        "[tools.a.prompt]\nchat = \"system\"",
        expect!["r.toml: line 1: the prompt of `a` has a position, but no `text` or `template` to put there"],
    );
}

#[test]
fn a_renderer_without_a_position_is_refused() {
    assert_mistakes(
        "r.toml",
        "[tools.a.prompt]\ntext = \"Hi.\"\n[tools.b]\nprompt = \"Hi.\"",
        expect![[r#"
        2 mistakes:
        r.toml: line 1: the prompt of `a` has no position: give it a `chat` position, a `desk` position or both
        r.toml: line 4: the prompt of `b` has no position: give it a `chat` position, a `desk` position or both"#]],
    );
}

#[test]
fn a_slot_that_is_silent_in_both_families_is_refused() {
    assert_mistakes(
        "r.toml",
        "[tools.a.prompt]\nchat = \"none\"\ndesk = false\ntext = \"Hi.\"",
        expect!["r.toml: line 1: the prompt of `a` is silent in both families: give it a position, or leave it out"],
    );
}

#[test]
fn a_chat_position_that_is_none_of_the_four_is_refused() {
    let slot = |(at, position)| format!("tools.t{at}.prompt = {{ chat = \"{position}\", text = \"Hi.\" }}\n");
    let file: String = ["reformat_input_prompt", "history", "instruction"].into_iter().enumerate().map(slot).collect();
    assert_mistakes(
        "r.toml",
        &file,
        expect![[r#"
        3 mistakes:
        r.toml: line 1: `reformat_input_prompt` holds the user's words, which no tool may change; use one of system, before_input, after_input, after_intermediate
        r.toml: line 2: `history` is history, which no tool may change; use one of system, before_input, after_input, after_intermediate
        r.toml: line 3: `instruction` is no `chat` position; use one of system, before_input, after_input, after_intermediate"#]],
    );
}

#[test]
fn a_desk_position_that_is_none_of_the_four_is_refused() {
    let slot = |(at, position)| {
        format!("tools.t{at}.prompt = {{ chat = \"system_msg_prompt\", desk = \"{position}\", text = \"Hi.\" }}\n")
    };
    let file: String = ["purpose", "prefix_prompt", "original_desk_screenshot_prompt", "after_input"]
        .into_iter()
        .enumerate()
        .map(slot)
        .collect();
    assert_mistakes(
        "r.toml",
        &file,
        expect![[r#"
        4 mistakes:
        r.toml: line 1: `purpose` holds the user's words, which no tool may change; use one of system, instruction, intermediate, current_desk
        r.toml: line 2: `prefix_prompt` holds the user's words, which no tool may change; use one of system, instruction, intermediate, current_desk
        r.toml: line 3: `original_desk_screenshot_prompt` is history, which no tool may change; use one of system, instruction, intermediate, current_desk
        r.toml: line 4: `after_input` is no `desk` position; use one of system, instruction, intermediate, current_desk"#]],
    );
}

#[test]
fn a_template_that_could_not_be_filled_is_refused() {
    let file = "[tools.a.prompt]\nchat = \"system\"\nimages = [\"map.png\"]\n[tools.a.prompt.template]\nen = \"{{ inptu }}\"\nzh = \"{% if %}\"\nfr = \"{{ input | shout }}\"";
    assert_mistakes(
        "r.toml",
        file,
        expect![[r#"
        5 mistakes:
        r.toml: line 3: an image is an http(s) URL or `data:image/…;base64,…`
        r.toml: line 4: the `template` needs a `default`, for the locales that it does not list
        r.toml: line 5: the template is invalid: there is no variable `inptu`; there are input, tool, model, locale, agent, planning
        r.toml: line 6: the template is invalid: unexpected end of block
        r.toml: line 7: the template is invalid: filter shout is unknown"#]],
    );
}
