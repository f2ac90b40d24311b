//! Answers that run out of tokens, and conversations that outlast a cache.

use toolsieve::Party;
use toolsieve::agents::{Conversation, Desk, Options};

use super::bench::{Bench, RUNTIME, calling, to};
use crate::provider::{Step, need_tool, words};
use crate::rig::each;
use crate::wire::{CHAT, FORMATS};

#[test]
fn a_cut_answer_says_so_in_the_users_language() {
    each(FORMATS, |wire| {
        let mut bench = Bench::travel(wire);
        for (message, note) in [("Find a hotel.", "cut off"), ("找一家酒店", "截断")] {
            bench.provider.script([Step::RunOut(vec![words("The best one is")])]);
            let reply = bench.ask_with(message, to("hotel"));
            assert!(reply.parts[0].is_cut && reply.text.starts_with("The best one is") && reply.text.contains(note));
        }
        assert!(!bench.ask_with("Go on.", to("hotel")).parts[0].is_cut);
    });
}

#[test]
fn a_call_that_was_cut_is_never_run() {
    each(FORMATS, |wire| {
        let mut bench = Bench::travel(wire);
        bench.provider.script([Step::RunOut(vec![calling("book_hotel")])]);
        let error = bench.try_ask("Book the hotel.", to("hotel")).unwrap_err();
        assert_eq!(error.party(), Party::Provider);
        assert!(error.to_string().ends_with("in a call to book_hotel; none of its calls was run"), "{error}");

        bench.provider.script([Step::RunOut(vec![calling("book_hotel")])]);
        let mut desk = Desk::new("Book the hotel.");
        assert!(RUNTIME.block_on(bench.supervisor.step(&mut desk, &Options::new())).is_err());
        assert!(desk.steps().is_empty());
    });
}

#[test]
fn a_conversation_keeps_its_hidden_exchanges_however_much_others_add() {
    let mut bench = Bench::travel(CHAT);
    bench.provider.script([Step::Emit(vec![need_tool(&["book_hotel"])])]);
    bench.ask_with("Find a hotel.", to("hotel"));
    let before = bench.provider.last().prompt;
    for number in 0..14 {
        bench.provider.script([Step::Emit(vec![need_tool(&[&"x".repeat(1 << 20)])])]);
        let message = format!("Find hotel {number}.");
        RUNTIME.block_on(bench.supervisor.ask_with(&mut Conversation::new(), &message, &to("hotel"))).unwrap();
    }
    bench.provider.reset();
    bench.ask_with("Go on.", to("hotel"));
    assert_eq!(bench.provider.first().prompt.departure_from(&before), None);
}
