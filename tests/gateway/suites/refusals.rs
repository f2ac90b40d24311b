//! Which of a provider's refusals get the fallback, and which go to the client at once.

use serde_json::json;

use crate::catalog::{QUESTION, omitted};
use crate::client::Reply;
use crate::provider::{DONE, PLAIN, Step, error_body};
use crate::rig::Rig;
use crate::wire::{CHAT, FORMATS, Format};

fn rig() -> Rig {
    Rig::start(PLAIN, &["--model", "none"])
}

#[test]
fn any_status_and_any_wording_gets_the_fallback() {
    let rig = rig();
    let refusals =
        [(422, "Extra inputs are not permitted"), (500, "Jinja error"), (404, "No endpoints found"), (400, "")];
    let wires = FORMATS.into_iter().flat_map(|wire| [wire, wire.streamed()]);
    rig.each(wires.flat_map(|wire| refusals.map(|refusal| (wire, refusal))), |(wire, (status, words))| {
        rig.provider.script([Step::Fail(status, words)]);
        let answer = rig.client(wire).ask(QUESTION);
        assert_eq!((answer.text.as_str(), answer.reply.header("x-toolsieve-fallback")), (DONE, "original"));
    });
}

#[test]
fn so_does_an_error_that_comes_with_a_good_status() {
    let rig = rig();
    rig.each(FORMATS.into_iter().flat_map(|wire| [wire, wire.streamed()]), |wire| {
        let mut error = error_body(wire.format, 400, "Failed to build a grammar.");
        if wire.format == Format::Responses {
            error["type"] = "error".into();
        }
        rig.provider.script([Step::Verbatim(if wire.streams() { json!([error]) } else { error })]);
        assert_eq!((rig.client(wire).ask(QUESTION).text.as_str(), rig.provider.count()), (DONE, 2));
    });
}

#[test]
fn length_credentials_rate_and_overload_are_the_clients_at_once() {
    let rig = rig();
    let errors = [
        (400, "This model's maximum context length is 8192 tokens."),
        (400, "API key not valid. Please pass a valid API key."),
        (403, "Forbidden"),
        (429, "Wait."),
        (500, "Overloaded"),
        (529, "Later."),
    ];
    rig.each(FORMATS.into_iter().flat_map(|wire| errors.map(|error| (wire, error))), |(wire, (status, words))| {
        rig.provider.script([Step::Fail(status, words)]);
        let reply = Reply::read(rig.client(wire).say(QUESTION).open());
        assert_eq!(
            (reply.status, reply.json(), rig.provider.count()),
            (status, error_body(wire.format, status, words), 1)
        );
    });
}

#[test]
fn a_tool_is_declared_when_the_provider_stops_a_call_to_it() {
    const STOPPED: &str = "attempted to call tool 'get_weather_forecast' which was not in request.tools";
    let rig = rig();
    rig.each([CHAT, CHAT.streamed()], |wire| {
        let in_stream = Step::Verbatim(json!([error_body(wire.format, 400, STOPPED)]));
        let refusal = if wire.streams() { in_stream } else { Step::Fail(400, STOPPED) };
        rig.provider.script([refusal, Step::Reach(vec![omitted()])]);
        assert_eq!((rig.client(wire).ask(QUESTION).calls, rig.provider.count()), (vec![omitted()], 2));
        assert!(rig.provider.last().prompt.offered().len() < 30);
    });
}
