//! Claude models that sign their thinking together with everything before it.

use crate::catalog::{QUESTION, also_omitted, call, omitted, picked};
use crate::client::Client;
use crate::json::descendants;
use crate::provider::{Behaviour, CACHING, DONE, PLAIN, Step, need_tool, words};
use crate::rig::{NOTES, PER_TURN, Rig, assert_trimmed, each, turn};
use crate::wire::{SIGNING, Wire};

const BOTH: [Wire; 2] = [SIGNING, SIGNING.streamed()];

/// Tools arrive by a pick at a user turn, by a reroute and by both, with a crash in between.
fn converse(rig: &mut Rig, client: &mut Client) {
    rig.turn(client, QUESTION, &[picked()]);
    rig.turn(client, "Add a DNS record for shop.example.", &[call("create_dns_record")]);
    rig.turn(client, "Do the other thing we talked about.", &[omitted()]);
    rig.restart(client);
    rig.turn(client, "Find me a vegetarian recipe.", &[also_omitted(), call("list_recipes")]);
    rig.turn(client, "Same again.", &[omitted()]);
}

#[test]
fn thinking_survives_new_tools_and_a_crash() {
    let setups: [(Behaviour, &[&str]); 4] = [(PLAIN, &[]), (CACHING, &[]), (CACHING, NOTES), (PLAIN, PER_TURN)];
    each(setups.into_iter().flat_map(|setup| BOTH.map(|wire| (setup, wire))), |((behaviour, flags), wire)| {
        let mut rig = Rig::start(behaviour, flags);
        let mut client = rig.client(wire);
        converse(&mut rig, &mut client);
        rig.provider.assert_append_only();
        let last = rig.provider.last();
        assert!(last.prompt.offered().len() < client.tools.len() / 2);
        let thoughts = descendants(&last.body["messages"]).into_iter().filter(|block| block["type"] == "thinking");
        assert_eq!(thoughts.count(), rig.provider.count() - 1, "some thinking was not replayed");
        if flags == PER_TURN {
            rig.gateway.assert_warned();
        }
    });
}

#[test]
fn two_attempts_in_one_streamed_message_are_split_again() {
    let rig = Rig::start(CACHING, &[]);
    let mut client = rig.client(SIGNING.streamed());
    rig.provider.script([
        Step::Emit(vec![words("First try. "), need_tool(&["dim_lights"])]),
        Step::Emit(vec![words("Second try.\nNEED_TOOL:get_weather_forecast")]),
    ]);
    let text = client.ask(QUESTION).text;
    assert!(text.starts_with("First try. Second try.") && text.ends_with(DONE), "{text:?}");
    rig.turn(&mut client, "Go on.", &[omitted(), also_omitted()]);
    assert_eq!(rig.provider.count(), 5);
    rig.provider.assert_append_only();
}

#[test]
fn lost_entries_cost_one_unseen_refusal() {
    each(BOTH, |wire| {
        let mut rig = Rig::start(CACHING, &[]);
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        rig.turn(&mut client, "Find me a vegetarian recipe.", &[also_omitted()]);
        rig.restart_without_state(&mut client);
        rig.turn(&mut client, "Same again.", &[omitted()]);
        rig.turn(&mut client, "Book a flight to Oslo.", &[call("create_flight_booking")]);
        assert!(rig.provider.refusals().len() <= 1, "{}", rig.provider.transcript());
    });
}

#[test]
fn a_conversation_signed_before_the_gateway_existed_goes_on() {
    let rig = Rig::start(CACHING, &[]);
    rig.each(BOTH, |wire| {
        let mut client = Client::new(&rig.provider.url, wire);
        turn(&rig.provider, &mut client, QUESTION, &[picked()]);
        client.base.clone_from(&rig.gateway.url);
        rig.turn(&mut client, "Go on.", &[omitted()]);
        rig.turn(&mut client, "And the rest.", &[also_omitted()]);
        assert!(rig.provider.refusals().len() <= 1);
    });
}

#[test]
fn a_conversation_goes_on_when_the_client_compacts_it() {
    // This model reads its cache so cheaply that a price on waits would buy the second opening all the tools.
    let rig = Rig::start(CACHING, &["--wait-price", "0"]);
    rig.each(BOTH, |wire| {
        let mut client = rig.client(wire);
        rig.turn(&mut client, QUESTION, &[omitted()]);
        client.history.clear();
        rig.turn(&mut client, "So far: invoices were listed. Go on.", &[also_omitted()]);
        assert_eq!(rig.provider.refusals(), [""; 0]);
        assert_trimmed(&rig.provider.last().prompt);
    });
}
