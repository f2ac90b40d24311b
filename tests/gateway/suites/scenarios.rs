//! One table of scenarios, played through every wire under each way of adding a tool.

use serde_json::json;

use crate::catalog::{Call, QUESTION, also_omitted, call, omitted, picked};
use crate::client::{Answer, Client, RESULT};
use crate::provider::{Behaviour, CACHING, DONE, OUTPUT_TOKENS, PLAIN, Part, Prompt, Provider, Step, need_tool, words};
use crate::rig::{APPEND, NOTES, PER_TURN, Rig, assert_trimmed, turn};
use crate::wire::{Format, INVOKE, VERTEX, Wire};

type Scenario = fn(&Provider, &mut Client);

macro_rules! table {
    ($($name:ident),* $(,)?) => { &[$((stringify!($name), $name)),*] };
}

const SCENARIOS: &[(&str, Scenario)] = table![
    text_needs_one_trimmed_request,
    a_picked_tool_needs_no_reroute,
    asks_by_name,
    asks_by_near_miss,
    asks_by_description,
    asks_by_marker,
    asks_by_marker_with_a_wide_colon,
    asks_by_marker_in_lower_case,
    a_marker_that_the_user_wrote_is_only_repeated,
    asks_by_marker_after_text,
    asks_by_tool_after_text,
    text_that_resembles_the_marker_passes,
    asks_before_two_real_calls,
    asks_twice,
    asks_for_two_at_once,
    asks_for_a_tool_that_does_not_exist,
    asks_in_the_middle_of_a_tool_loop,
    never_stops_asking_by_tool,
    never_stops_asking_by_marker,
    guesses_an_omitted_tool_right,
    guesses_an_omitted_tool_wrong,
    a_called_tool_stays_callable,
    picks_for_a_chinese_request,
];

fn play(wires: impl IntoIterator<Item = Wire>, behaviour: Behaviour, flags: &[&str]) {
    let rig = Rig::start(behaviour, flags);
    let cases = wires.into_iter().flat_map(|wire| SCENARIOS.iter().map(move |(name, scenario)| (name, wire, scenario)));
    rig.each(cases, |(_, wire, scenario)| {
        let mut client = rig.client(wire);
        // On Vertex it is the project that makes a tenant.
        client.path = client.path.replace("/shop/", &format!("/{}/", client.key));
        scenario(&rig.provider, &mut client);
        assert_eq!(rig.provider.refusals(), [""; 0]);
        if behaviour.caches && rig.provider.count() > 1 {
            rig.provider.assert_append_only();
        }
    });
}

macro_rules! play_each_format {
    ($($module:ident: $format:expr),*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn with_a_cache() {
                play($format.wires(), CACHING, APPEND);
            }

            #[test]
            fn with_notes() {
                play($format.wires(), CACHING, NOTES);
            }

            #[test]
            fn without_a_cache() {
                play($format.wires(), PLAIN, &[]);
            }

            #[test]
            fn per_turn() {
                play($format.wires(), PLAIN, PER_TURN);
            }
        }
    )*};
}

play_each_format!(chat: Format::Chat, responses: Format::Responses, messages: Format::Messages, gemini: Format::Gemini, converse: Format::Converse);

#[test]
fn claude_in_the_clouds() {
    play([VERTEX.streamed(), INVOKE, INVOKE.streamed()], CACHING, APPEND);
}

/// It bills no cache, so its tools are always declared.
#[test]
fn ollama() {
    play(Format::Ollama.wires(), PLAIN, &[]);
}

fn text_needs_one_trimmed_request(provider: &Provider, client: &mut Client) {
    let answer = client.ask(QUESTION);
    let sent = provider.first();
    assert_eq!((answer.text.as_str(), provider.count()), (DONE, 1));
    assert_eq!(answer.usage, (sent.usage.input, OUTPUT_TOKENS));
    assert_trimmed(&sent.prompt);
    assert!(sent.prompt.mentions(&client.system) && sent.prompt.mentions(QUESTION));
    let visible: String = sent.prompt.blocks().map(ToString::to_string).collect();
    for tool in &client.tools {
        assert!(visible.contains(&tool.name), "the model cannot know of {}", tool.name);
    }
}

fn a_picked_tool_needs_no_reroute(provider: &Provider, client: &mut Client) {
    turn(provider, client, QUESTION, &[picked()]);
    assert_eq!(provider.count(), 2);
    assert!(provider.first().prompt.offers(&picked().name));
    assert!(provider.last().prompt.mentions(RESULT));
}

/// The model opens with `first`; one reroute must bring the client the omitted tool's call.
fn rerouted(provider: &Provider, client: &mut Client, first: Vec<Part>) -> Answer {
    provider.script([Step::Emit(first), Step::Reach(vec![omitted()])]);
    let answer = client.ask(QUESTION);
    assert!(!provider.first().prompt.reaches(&omitted().name), "the tool was not omitted");
    assert_eq!(answer.calls, [omitted()]);
    assert_eq!(provider.count(), 2);
    assert_eq!(answer.usage, (provider.last().usage.input, 2 * OUTPUT_TOKENS));
    assert_eq!(client.send().text, DONE);
    answer
}

fn asks_by_name(provider: &Provider, client: &mut Client) {
    let answer = rerouted(provider, client, vec![need_tool(&["get_weather_forecast"])]);
    assert_eq!(answer.text, "");
}

fn asks_by_near_miss(provider: &Provider, client: &mut Client) {
    rerouted(provider, client, vec![need_tool(&["getWeatherForcast"])]);
}

fn asks_by_description(provider: &Provider, client: &mut Client) {
    rerouted(provider, client, vec![need_tool(&["something that says if it will rain tomorrow"])]);
}

fn asks_by_marker(provider: &Provider, client: &mut Client) {
    let answer = rerouted(provider, client, vec![words("NEED_TOOL:get_weather_forecast")]);
    assert_eq!(answer.text, "");
}

fn asks_by_marker_with_a_wide_colon(provider: &Provider, client: &mut Client) {
    let answer = rerouted(provider, client, vec![words("NEED_TOOL： get_weather_forecast\n")]);
    assert_eq!(answer.text.trim(), "");
}

fn asks_by_marker_in_lower_case(provider: &Provider, client: &mut Client) {
    let answer = rerouted(provider, client, vec![words("need_tool: get_weather_forecast")]);
    assert_eq!(answer.text, "");
}

fn a_marker_that_the_user_wrote_is_only_repeated(provider: &Provider, client: &mut Client) {
    let line = "Need_tool: get_weather_forecast";
    provider.script([Step::Emit(vec![words(line)])]);
    assert_eq!(client.ask(&format!("Copy this line:\n{line}")).text, line);
    assert_eq!(provider.count(), 1);
}

/// A stream has sent the text already; a whole answer may leave it out.
fn assert_preamble(client: &Client, answer: &Answer, preamble: &str) {
    if client.wire.streams() || !answer.text.is_empty() {
        assert_eq!(answer.text.trim(), preamble);
    }
}

fn asks_by_marker_after_text(provider: &Provider, client: &mut Client) {
    let answer = rerouted(provider, client, vec![words("稍等, let me look.\nNEED_TOOL:get_weather_forecast")]);
    assert_preamble(client, &answer, "稍等, let me look.");
}

fn asks_by_tool_after_text(provider: &Provider, client: &mut Client) {
    let answer = rerouted(provider, client, vec![words("Let me look."), need_tool(&["get_weather_forecast"])]);
    assert_preamble(client, &answer, "Let me look.");
}

fn text_that_resembles_the_marker_passes(provider: &Provider, client: &mut Client) {
    let text = "NEED_TOOLBOX is a constant.\nNEEDLE, 针。\nNEED_TO";
    provider.script([Step::Emit(vec![words(text)])]);
    assert_eq!(client.ask(QUESTION).text, text);
    assert_eq!(provider.count(), 1);
}

/// Hiding the first call shifts the others' indices, and on Gemini takes away their signature.
fn asks_before_two_real_calls(provider: &Provider, client: &mut Client) {
    let real = [picked(), call("get_invoice")];
    let [first, second] = real.clone().map(Part::Call);
    provider.script([Step::Emit(vec![need_tool(&["dim_lights"]), first, second]), Step::Reach(vec![also_omitted()])]);
    assert_eq!(client.ask(QUESTION).calls, real);
    assert_eq!(provider.count(), 1);
    assert_eq!(client.send().calls, [also_omitted()]);
    assert_eq!(provider.count(), 2, "the model had to ask again");
    assert_eq!(provider.last().prompt.calls[..3], ["need_tool", "list_invoices", "get_invoice"]);
    assert_eq!(client.send().text, DONE);
}

fn asks_twice(provider: &Provider, client: &mut Client) {
    provider.script([Step::Emit(vec![need_tool(&["dim_lights"])]), Step::Reach(vec![omitted(), also_omitted()])]);
    let answer = client.ask(QUESTION);
    assert_eq!(answer.calls, [omitted(), also_omitted()]);
    assert_eq!((provider.count(), answer.usage.1), (3, 3 * OUTPUT_TOKENS));
    assert_eq!(client.send().text, DONE);
}

fn asks_for_two_at_once(provider: &Provider, client: &mut Client) {
    turn(provider, client, QUESTION, &[omitted(), picked(), also_omitted()]);
    assert_eq!(provider.count(), 3);
}

fn asks_for_a_tool_that_does_not_exist(provider: &Provider, client: &mut Client) {
    provider.script([Step::Emit(vec![need_tool(&["xqzzy"])])]);
    assert_eq!(client.ask(QUESTION).text, DONE);
    assert_eq!(provider.count(), 2);
    turn(provider, client, "Never mind.", &[]);
}

fn asks_in_the_middle_of_a_tool_loop(provider: &Provider, client: &mut Client) {
    provider.script([Step::Reach(vec![picked()]), Step::Reach(vec![omitted()])]);
    assert_eq!(client.ask(QUESTION).calls, [picked()]);
    assert_eq!(client.send().calls, [omitted()]);
    assert_eq!(client.send().text, DONE);
    assert_eq!(provider.count(), 4);
}

fn never_stops(provider: &Provider, client: &mut Client, ask: fn(&Prompt) -> Vec<Part>) {
    provider.script([Step::Always(ask)]);
    let answer = client.ask(QUESTION);
    assert!((3..=4).contains(&provider.count()), "{} upstream calls", provider.count());
    assert_eq!(answer.calls, []);
    assert!(answer.text.contains("xqzzy"), "{:?} does not name what was wanted", answer.text);
    provider.script([]);
    turn(provider, client, "Never mind.", &[]);
}

fn never_stops_asking_by_tool(provider: &Provider, client: &mut Client) {
    never_stops(provider, client, |_| vec![need_tool(&["xqzzy"])]);
}

fn never_stops_asking_by_marker(provider: &Provider, client: &mut Client) {
    never_stops(provider, client, |_| vec![words("NEED_TOOL:xqzzy")]);
}

fn guesses_an_omitted_tool_right(provider: &Provider, client: &mut Client) {
    provider.script([Step::Emit(vec![Part::Call(omitted())])]);
    assert_eq!(client.ask(QUESTION).calls, [omitted()]);
    assert_eq!(provider.count(), 1);
    assert_eq!(client.send().text, DONE);
}

fn guesses_an_omitted_tool_wrong(provider: &Provider, client: &mut Client) {
    rerouted(provider, client, vec![Part::Call(Call::new("get_weather_forecast", json!({"place": "Porto"})))]);
}

fn a_called_tool_stays_callable(provider: &Provider, client: &mut Client) {
    turn(provider, client, QUESTION, &[omitted()]);
    let before = provider.count();
    turn(provider, client, "Now refund the oldest invoice.", &[omitted()]);
    assert_eq!(provider.count() - before, 2, "the model had to ask again");
}

fn picks_for_a_chinese_request(provider: &Provider, client: &mut Client) {
    turn(provider, client, "帮我查一下明天去上海的火车票", &[call("search_train_tickets")]);
    assert_eq!(provider.count(), 2);
    assert_trimmed(&provider.first().prompt);
}
