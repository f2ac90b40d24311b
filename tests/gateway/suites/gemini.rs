//! What only Gemini has: API versions, schema spellings, keys in the query and cached content.

use serde_json::json;

use crate::catalog::{QUESTION, omitted, picked};
use crate::client::Reply;
use crate::json::{list, remove, text};
use crate::provider::{CACHING, DONE, PLAIN, Step};
use crate::rig::{APPEND, Rig, assert_trimmed};
use crate::wire::{Format, GEMINI};

#[test]
fn both_versions_and_vertex_paths_are_trimmed() {
    let rig = Rig::start(PLAIN, &[]);
    let paths = [
        "/v1/models/gemini-3-pro:generateContent",
        "/v1beta/models/gemini-3-pro:generateContent?key=query-secret",
        "/v1/projects/shop/locations/global/publishers/google/models/gemini-3-pro:generateContent",
    ];
    rig.each(paths, |path| {
        let mut client = rig.client(GEMINI);
        client.path = path.into();
        rig.turn(&mut client, QUESTION, &[omitted()]);
        assert_trimmed(&rig.provider.first().prompt);
        assert!(rig.provider.exchanges().iter().all(|sent| sent.uri == path));
    });
    assert!(!rig.gateway.process.log().contains("query-secret"));
}

#[test]
fn every_schema_spelling_is_simplified_in_place() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(["parameters", "parametersJsonSchema", "parameters_json_schema"], |spelling| {
        let mut client = rig.client(GEMINI);
        rig.provider.script([Step::Reach(vec![omitted()])]);
        let mut body = client.say(QUESTION).body();
        for function in body["tools"][0]["functionDeclarations"].as_array_mut().unwrap() {
            let mut schema = remove(function, "parametersJsonSchema");
            if spelling == "parameters" {
                remove(&mut schema, "$schema");
                schema["type"] = json!("OBJECT");
                for property in schema["properties"].as_object_mut().unwrap().values_mut() {
                    property["type"] = text(&property["type"]).to_uppercase().into();
                }
            }
            function[spelling] = schema;
        }
        assert_eq!(client.submit(&body).calls, [omitted()]);
        assert_eq!(rig.provider.count(), 2, "valid arguments were sent back for repair");
        let prompt = rig.provider.first().prompt;
        assert_trimmed(&prompt);
        let survivor = prompt.tools.iter().find(|tool| tool["name"] == picked().name).unwrap();
        let customer = &survivor[spelling]["properties"]["customer_id"];
        assert!(customer["type"].is_string() && customer["title"].is_null(), "{survivor}");
    });
}

#[test]
fn declarations_may_be_spread_over_many_entries() {
    let rig = Rig::start(PLAIN, &[]);
    let mut client = rig.client(GEMINI);
    let mut body = client.say(QUESTION).body();
    let functions = list(&body["tools"][0]["functionDeclarations"]);
    body["tools"] = functions.iter().map(|function| json!({"functionDeclarations": [function]})).collect();
    rig.provider.script([Step::Reach(vec![omitted()])]);
    assert_eq!(client.submit(&body).calls, [omitted()]);
    assert_eq!(rig.provider.refusals(), [""; 0]);
    assert_trimmed(&rig.provider.first().prompt);
}

#[test]
fn a_signature_stays_on_its_part() {
    let rig = Rig::start(CACHING, APPEND);
    rig.each(Format::Gemini.wires().filter(|wire| wire.model == GEMINI.model), |wire| {
        let mut client = rig.client(wire);
        rig.provider.script([Step::Reach(vec![omitted(), picked()])]);
        let answer = client.ask(QUESTION);
        let parts = list(&answer.whole["candidates"][0]["content"]["parts"]);
        let calls = parts.iter().filter(|part| part["functionCall"].is_object());
        let signatures: Vec<_> = calls.map(|part| &part["thoughtSignature"]).collect();
        assert!(signatures[0].is_string() && signatures[1].is_null());
        assert_eq!(client.send().text, DONE);
        let history = rig.provider.last().prompt.history;
        let signed = history.iter().find(|block| block[1]["thoughtSignature"] == *signatures[0]);
        assert_eq!(signed.unwrap()[1]["functionCall"]["name"], "use_tool");
    });
}

#[test]
fn cached_content_passes_untouched() {
    let rig = Rig::start(PLAIN, &[]);
    let client = rig.client(GEMINI).say(QUESTION).clone();
    let body = json!({"cachedContent": "cachedContents/shop", "contents": client.history}).to_string();
    let reply = client.post(body.clone());
    assert_eq!((reply.status, reply.header("x-toolsieve-reason")), (200, "cached-content"));
    assert!(rig.provider.first().raw == body);
}

#[test]
fn a_call_that_the_provider_stops_is_rerouted_where_trimming_caused_it() {
    let rig = Rig::start(CACHING, APPEND);
    let stopped = |reason, quoted| {
        let message = format!("Malformed function call: print(default_api.{quoted})");
        Step::Verbatim(json!({"candidates": [{"finishReason": reason, "finishMessage": message}]}))
    };
    let cases = [
        ("UNEXPECTED_TOOL_CALL", "get_weather_forecast()"),
        ("MALFORMED_FUNCTION_CALL", "get_weather_forecast("),
        ("MALFORMED_FUNCTION_CALL", "use_tool(name='get_weather_forecast'"),
    ];
    rig.each(cases, |(reason, quoted)| {
        rig.provider.script([stopped(reason, quoted), Step::Reach(vec![omitted()])]);
        assert_eq!((rig.client(GEMINI).ask(QUESTION).calls, rig.provider.count()), (vec![omitted()], 2));
    });

    rig.provider.script([stopped("MALFORMED_FUNCTION_CALL", "list_invoices(")]);
    let reply = Reply::read(rig.client(GEMINI).say(QUESTION).open());
    assert_eq!(reply.json()["candidates"][0]["finishReason"], "MALFORMED_FUNCTION_CALL");
}
