//! A task on a desk, worked to its end.

use serde_json::json;
use toolsieve::agents::{Desk, DeskState, Options};
use toolsieve::assembly::{DeskPosition, Image, PromptSlot, Rendered};
use toolsieve::registry::{Entry, Registry};

use super::renderers::{PIXEL, knowledge_base};
use crate::catalog::Call;
use crate::provider::{DONE, Step};
use crate::rig::each;
use crate::suites::agents::bench::*;
use crate::wire::{CHAT, FORMATS, SIGNING};

fn step(bench: &Bench, desk: &mut Desk, options: &Options) -> Option<String> {
    let answer = RUNTIME.block_on(bench.supervisor.step(desk, options)).unwrap();
    assert_eq!(bench.provider.refusals(), [""; 0]);
    answer
}

#[test]
fn each_step_shows_the_desk_as_it_is_now() {
    each(FORMATS, |wire| {
        let registry = Registry::builder().model("none").entry(knowledge_base::entry().unwrap()).build().unwrap();
        let bench = Bench::new(registry, wire, |builder| builder);
        let mut desk = Desk::new("Answer the open ticket.").with_original("Ticket 7 is open.");
        desk.set_current(DeskState::new("The reply is empty.").with_image(Image::new(PIXEL).unwrap()));
        bench.provider.script([Step::Reach(vec![Call::new("search_knowledge", json!({"query": "baggage"}))])]);
        assert_eq!(step(&bench, &mut desk, &Options::new()), None);
        assert!(bench.provider.last().body.to_string().contains("iVBORw0KGgo="));

        desk.set_current("The reply is drafted.");
        assert_eq!(step(&bench, &mut desk, &Options::new()).as_deref(), Some(DONE));
        let last = bench.provider.last().prompt;
        for shown in ["Ticket 7 is open.", "Passages found: 1.", "One cabin bag", "The reply is drafted."] {
            assert!(last.mentions(shown), "{shown}");
        }
        assert!(!last.mentions("The reply is empty."));
    });
}

#[test]
fn a_tool_that_the_model_asks_for_brings_its_slot_and_breaks_no_signature() {
    each(FORMATS.into_iter().chain([SIGNING]), |wire| {
        let slot = PromptSlot::desk(DeskPosition::System, Rendered::Literal("Rates are of this morning.".into()));
        let entry = Entry::matching("convert_currency").with_slot(slot).with_handler(|_| async { Ok(710) });
        let bench = Bench::new(Registry::builder().file(TRAVEL).entry(entry).build().unwrap(), wire, multilingual);
        let mut desk = Desk::new("flights, trains, hotels, restaurants, weather");
        bench.provider.script([Step::Reach(vec![Call::new(
            "convert_currency",
            json!({"amount": 100, "from": "USD", "to": "CNY"}),
        )])]);
        assert_eq!(step(&bench, &mut desk, &Options::new()), None);
        assert_eq!(step(&bench, &mut desk, &Options::new()).as_deref(), Some(DONE));
        let told: Vec<bool> =
            bench.provider.exchanges().iter().map(|call| call.prompt.mentions("this morning")).collect();
        assert_eq!((told, &*desk.steps()[0].result), (vec![false, true, true], "710"));
    });
}

#[test]
fn a_desk_stays_with_the_agent_that_it_was_handed_to() {
    let (bench, mut desk) = (Bench::travel(CHAT), Desk::new("Find out what to pack."));
    bench.provider.script([Step::Reach(vec![travel_call("get_weather")])]);
    while step(&bench, &mut desk, &to("hotel")).is_none() {}
    let speakers: Vec<_> = bench.provider.exchanges().iter().flat_map(|call| speakers(&call.prompt)).collect();
    assert_eq!(speakers, ["hotel", "trip", "trip"]);
}
