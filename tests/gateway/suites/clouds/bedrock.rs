//! What Converse, InvokeModel and Vertex have that the scenarios do not show.

use aws_smithy_types::base64;
use reqwest::blocking::Client as Http;
use serde_json::{Value, json};

use crate::catalog::{QUESTION, also_omitted, omitted, picked};
use crate::client::Reply;
use crate::json::{list, push, text};
use crate::provider::{CACHING, DONE, Gate, Step, need_tool, words};
use crate::rig::process::eventually;
use crate::rig::streams::read_until;
use crate::rig::{APPEND, Rig, assert_trimmed};
use crate::suites::operations::{assert_holds, logged};
use crate::suites::sdks::finishes_the_loop_at;
use crate::wire::{CONVERSE, GEMINI, INVOKE, SIGNING, VERTEX};

const PROFILE: &str = "arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Aapplication-inference-profile%2Fabc";

#[test]
fn markers_choices_and_guardrails_keep_their_places() {
    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(CONVERSE);
    client.headers.push(("x-amzn-bedrock-guardrailidentifier", "g1"));
    client.tools[0].description = " ".into();
    let blank = client.tools[0].name.clone();
    client.history.push(json!({"role": "user", "content": [{"guardContent": {"text": {"text": QUESTION}}}]}));
    let mut body = client.body();
    body["guardrailConfig"] = json!({"guardrailIdentifier": "g1", "guardrailVersion": "1"});
    push(&mut body["toolConfig"]["tools"], json!({"systemTool": {"name": "nova_grounding"}}));
    rig.provider.script([Step::Emit(vec![words("\nNEED_TOOL:get_weather_forecast")]), Step::Reach(vec![omitted()])]);
    assert_eq!(client.submit(&body).calls, [omitted()]);
    assert!(rig.provider.first().prompt.reaches(&picked().name), "the guarded question was not read");
    for sent in rig.provider.exchanges() {
        let (raw, tools) = (sent.body.to_string(), list(&sent.body["toolConfig"]["tools"]));
        assert_eq!((raw.matches("cachePoint").count(), raw.matches("guardContent").count()), (3, 1));
        assert!(tools.last().unwrap()["cachePoint"].is_object() && raw.contains("nova_grounding"));
        assert!(list(&sent.body["system"]).last().unwrap()["cachePoint"].is_object());
        assert_eq!(sent.body["guardrailConfig"], body["guardrailConfig"]);
        assert_eq!(sent.headers["x-amzn-bedrock-guardrailidentifier"], "g1");
    }
    for name in [&also_omitted().name, &blank] {
        client.submit(&client.forcing(Some(name)));
        assert!(rig.provider.last().prompt.declared.contains_key(name));
        client.say("Go on.");
    }
    assert_eq!(rig.provider.refusals(), [""; 0]);

    rig.provider.reset();
    let content =
        json!([{"text": "Blocked."}, {"toolUse": {"toolUseId": "t", "name": "need_tool", "input": {"tools": ["x"]}}}]);
    let stopped =
        json!({"output": {"message": {"role": "assistant", "content": content}}, "stopReason": "guardrail_intervened"});
    rig.provider.script([Step::Verbatim(stopped)]);
    let answer = Reply::read(rig.client(CONVERSE).say(QUESTION).open()).json();
    assert_eq!((rig.provider.count(), text(&answer["stopReason"])), (1, "guardrail_intervened"));
    assert_eq!(answer["output"]["message"]["content"], json!([{"text": "Blocked."}]));
}

#[test]
fn errors_and_waits_reach_the_client_in_bedrocks_framing() {
    let rig = Rig::start(CACHING, &["--keep-alive", "0.02"]);
    rig.each([CONVERSE.streamed(), INVOKE.streamed()], |wire| {
        let last_event = |steps: Vec<Step>| {
            rig.provider.script(steps);
            Reply::read(rig.client(wire).say(QUESTION).open()).lines().pop().unwrap()
        };
        let broken = last_event(vec![Step::BreakOff("Some words, and then some more of them.")]);
        assert_eq!(broken, json!({"serviceUnavailableException": {"message": "overloaded"}}));
        assert_eq!(rig.provider.count(), 1);
        let asks = || Step::Emit(vec![words("Let me look."), need_tool(&["dim_lights"])]);
        let throttled = last_event(vec![asks(), Step::Fail(429, "slow down")]);
        assert_eq!(throttled, json!({"throttlingException": {"message": "slow down"}}));
        let cut = last_event(vec![Step::Cut("Some words, and then some more of them.")]);
        assert_holds(text(&cut["internalServerException"]["message"]), &["toolsieve:"]);

        rig.provider.script([Step::Fail(400, "Input is too long for requested model.")]);
        let refused = Reply::read(rig.client(wire).say(QUESTION).open());
        assert_eq!(
            (refused.status, refused.json()),
            (400, json!({"message": "Input is too long for requested model."}))
        );
        rig.provider.script([Step::Fail(400, "Malformed input request")]);
        assert_eq!(rig.client(wire).ask(QUESTION).reply.header("x-toolsieve-fallback"), "original");

        let (gate, mut seen) = (Gate::closed(), Vec::new());
        rig.provider.script([Step::Emit(vec![need_tool(&["dim_lights"])]), Step::Wait(gate.clone())]);
        let mut response = rig.client(wire).say(QUESTION).open();
        read_until(&mut response, &mut seen, |seen| seen.matches(":event-type").count() >= 4);
        gate.open();
        // The hidden call may still be on its way, and must not take a step of the next case.
        std::io::copy(&mut response, &mut std::io::sink()).unwrap();
    });
}

#[test]
fn a_count_gets_the_conversations_opening() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each([CONVERSE, INVOKE, VERTEX], |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        let mut body = client.say("Thanks.").body();
        client.path = format!("/model/{}/count-tokens", wire.model);
        if wire.format == CONVERSE.format {
            body = json!({"input": {"converse": body}});
        } else if wire.host == INVOKE.host {
            body = json!({"input": {"invokeModel": {"body": base64::encode(body.to_string())}}});
        } else {
            (client.path, body["model"]) = (wire.path().replace(wire.model, "count-tokens"), wire.model.into());
        }
        assert_eq!(client.post(body.to_string()).status, 200);
        assert_trimmed(&rig.provider.last().prompt);
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_conversation_outlasts_its_hourly_token_and_stays_in_its_project() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each([VERTEX.streamed(), GEMINI], |wire| {
        let mut client = rig.client(wire);
        client.path = wire.path().replace("/v1beta", "/v1/projects/shop/locations/global/publishers/google");
        client.key = "ya29.first".into();
        rig.turn(&mut client, QUESTION, &[omitted()]);
        client.key = "ya29.second".into();
        rig.turn(&mut client, "Thanks.", &[]);
        rig.provider.assert_append_only();
        client.path = client.path.replace("/shop/", "/other/");
        Reply::read(client.say("Thanks.").open());
        assert_eq!(rig.provider.last().prompt.calls, [omitted().name]);
    });
}

#[test]
fn a_profiles_arn_keeps_its_bytes_and_may_be_given_a_model() {
    let alias = format!("*profile/named={}", SIGNING.model);
    let rig = Rig::start(CACHING, &["--model-alias", &alias, "--mode", "per-turn"]);
    for (number, (ending, model)) in [("abc", "profile/abc"), ("named", SIGNING.model)].into_iter().enumerate() {
        rig.provider.reset();
        let mut client = rig.client(CONVERSE);
        client.path = format!("/model/{}/converse", PROFILE.replace("abc", ending));
        rig.turn(&mut client, QUESTION, &[]);
        client.ask("Dim the lights in the hall.");
        // Either may sign its prefix, so not even `per-turn` changes that.
        rig.provider.assert_append_only();
        let sent = rig.provider.last();
        assert_eq!(sent.uri.path(), client.path);
        let records = || logged(&rig.state.join("usage"));
        eventually("the records", || records().len() == 2 * (number + 1));
        let record: Value = records().pop().unwrap();
        assert!(text(&record["model"]).ends_with(model), "{record}");
        assert_eq!(record["usage"][0]["input"], sent.usage.input, "cached tokens count once");
    }
}

#[test]
fn http_2_needs_no_tls() {
    let rig = Rig::start(CACHING, APPEND);
    let mut client = rig.client(CONVERSE.streamed());
    let body = client.say(QUESTION).body();
    let http = Http::builder().no_proxy().http2_prior_knowledge().timeout(None).build().unwrap();
    let response = http.post(format!("{}{}", client.base, client.path)).body(body.to_string()).send().unwrap();
    assert_eq!(client.accept(&body, Reply::read(response)).text, DONE);
    assert_trimmed(&rig.provider.last().prompt);
}

#[test]
fn anthropics_vertex_client() {
    let rig = Rig::start(CACHING, APPEND);
    for variant in ["vertex", "vertex stream"] {
        // Each variant has a project of its own.
        finishes_the_loop_at(&rig.gateway.url, &rig.provider, "anthropic_messages.py", variant);
    }
}
