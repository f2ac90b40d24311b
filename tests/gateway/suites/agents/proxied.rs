//! Agents through the proxy, where the client runs the tools.

use super::bench::*;
use crate::client::Client;
use crate::provider::{CACHING, DONE, Step, need_tool, words};
use crate::rig::Rig;
use crate::wire::{CHAT, FORMATS, WIRES, Wire};

fn rig() -> Rig {
    Rig::start(CACHING, &["--registry", TRAVEL, "--model", "none"])
}

fn client(rig: &Rig, wire: Wire, agent: &'static str) -> Client {
    let mut client = rig.client(wire);
    (client.tools, client.headers) = (travel_tools(), vec![("x-toolsieve-agent", agent)]);
    client
}

#[test]
fn a_hand_off_is_one_more_unseen_reroute() {
    let rig = rig();
    rig.each(WIRES, |wire| {
        let mut client = client(&rig, wire, "Hotel");
        rig.turn(&mut client, "成都有什么酒店", &[travel_call("search_hotels")]);
        rig.provider.reset();

        rig.provider
            .script([Step::Emit(vec![words("NEED_TOOL:get_weather")]), Step::Emit(vec![calling("get_weather")])]);
        let answer = client.ask(WEATHER);
        assert_eq!(answer.calls, [travel_call("get_weather")]);
        // A stream's headers leave with its first event, which may be the first agent's reasoning.
        if !wire.streams() {
            assert_eq!((answer.reply.header("x-toolsieve-agent"), answer.reply.figure("reroutes")), ("trip", 1));
        }
        assert_eq!(
            client.send().text,
            DONE,
            "the header still names the hotel agent, but the loop is the trip agent's"
        );

        let prompts: Vec<_> = rig.provider.exchanges().into_iter().map(|exchange| exchange.prompt).collect();
        assert_eq!(prompts.iter().flat_map(speakers).collect::<Vec<_>>(), ["hotel", "trip", "trip"]);
        assert!(!prompts[0].offers("get_weather") && !prompts[1].offers("search_hotels"));
        assert!(prompts.iter().all(|prompt| prompt.mentions(&client.system)));
        assert_eq!(prompts[2].departure_from(&prompts[1]), None);

        assert_eq!(client.ask("再看看酒店").reply.header("x-toolsieve-agent"), "hotel");
        assert_eq!(rig.provider.refusals(), [""; 0]);
    });
}

#[test]
fn the_router_chooses_the_agent_and_a_follow_up_stays() {
    let rig = rig();
    rig.each(WIRES, |wire| {
        let mut client = client(&rig, wire, "auto");
        rig.turn(&mut client, "成都哪里好吃", &[travel_call("search_restaurants")]);
        assert_eq!(client.ask("还有别的吗").reply.header("x-toolsieve-agent"), "food");
        rig.provider.assert_append_only();
        assert_eq!(client.ask(WEATHER).reply.header("x-toolsieve-agent"), "trip");
        assert_eq!(speakers(&rig.provider.last().prompt), ["trip"]);
        assert_eq!(rig.provider.refusals(), [""; 0]);
    });
}

#[test]
fn only_the_tools_that_the_client_declared_are_offered() {
    let rig = rig();
    rig.each(FORMATS, |wire| {
        let mut client = client(&rig, wire, "hotel");
        client.tools.retain(|tool| tool.name != "book_hotel");
        rig.provider.script([Step::Emit(vec![need_tool(&["book_hotel"])]), Step::Emit(vec![calling("book_hotel")])]);
        assert_eq!(client.ask("Book the hotel.").calls, []);
        assert!(rig.provider.exchanges().iter().all(|exchange| !exchange.prompt.offers("book_hotel")));
    });
}

#[test]
fn another_agents_call_never_reaches_the_client() {
    let rig = rig();
    rig.each(WIRES, |wire| {
        let mut client = client(&rig, wire, "hotel");
        rig.provider.script([Step::Emit(vec![calling("get_weather"), calling("search_hotels")])]);
        assert_eq!(client.ask("A hotel, and the weather.").calls, [travel_call("search_hotels")]);
        assert_eq!(client.send().text, DONE);
        rig.provider.assert_append_only();
    });
}

#[test]
fn a_scope_that_cannot_hold_is_refused() {
    let rig = rig();
    let refusal = |client: &mut Client| {
        let body = client.say("Hello.").body();
        let reply = client.post(body.to_string());
        assert_eq!(reply.status, 400);
        reply.body
    };
    assert!(refusal(&mut client(&rig, CHAT, "hotle")).contains("no agent named `hotle`"));
    let mut untouched = client(&rig, CHAT, "hotel");
    untouched.headers.push(("x-toolsieve-mode", "off"));
    assert!(refusal(&mut untouched).contains("cannot be enforced"));
    assert_eq!(rig.provider.count(), 0);
}
