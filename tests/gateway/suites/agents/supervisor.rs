//! The supervisor as a library call.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::Barrier;
use toolsieve::ErrorKind;
use toolsieve::agents::{Merge, Options};
use toolsieve::registry::{Entry, HandlerError, Invocation, Registry};

use super::bench::*;
use crate::catalog::Call;
use crate::provider::{DONE, Part, Prompt, Step, need_tool, use_tool, words};
use crate::rig::each;
use crate::wire::{CHAT, FORMATS, SIGNING};

fn travel_with(entries: impl IntoIterator<Item = Entry>) -> Registry {
    entries.into_iter().fold(Registry::builder().file(TRAVEL), |builder, entry| builder.entry(entry)).build().unwrap()
}

/// Each agent calls its one tool and reports; the merging call has no agent's prompt.
fn three_agents(prompt: &Prompt) -> Vec<Part> {
    let Some(agent) = speakers(prompt).pop() else { return vec![words("Merged.")] };
    let tool = ["search_flights", "search_hotels", "plan_itinerary"].into_iter().find(|tool| prompt.offers(tool));
    match tool.filter(|_| prompt.calls.is_empty()) {
        Some(tool) => vec![calling(tool)],
        None => vec![words(&format!("The {agent} answer."))],
    }
}

#[test]
fn the_hotel_agent_asks_for_the_weather_and_the_trip_agent_finishes() {
    each(FORMATS.into_iter().chain([SIGNING]), |wire| {
        let mut bench = Bench::travel(wire);
        bench.provider.script([Step::Reach(vec![travel_call("search_hotels")])]);
        bench.ask("成都有什么酒店");
        bench.provider.reset();

        bench
            .provider
            .script([Step::Emit(vec![words("NEED_TOOL:get_weather")]), Step::Emit(vec![calling("get_weather")])]);
        let reply = bench.ask_with(WEATHER, to("hotel"));
        assert_eq!((agents(&reply), ran(&reply), &*reply.text), (vec!["trip"], vec!["get_weather"], DONE));
        assert_eq!(bench.hand_offs(), ["hotel>trip:get_weather"]);
        let prompts: Vec<Prompt> = bench.provider.exchanges().into_iter().map(|exchange| exchange.prompt).collect();
        assert_eq!(prompts.iter().flat_map(speakers).collect::<Vec<_>>(), ["hotel", "trip", "trip"]);
        assert!(
            !prompts[0].offers("get_weather")
                && prompts[1].offers("get_weather")
                && !prompts[1].offers("search_hotels")
        );
        assert!(prompts[1].mentions("成都有什么酒店") && prompts[2].mentions("light rain"));

        assert_eq!(agents(&bench.ask("好的")), ["trip"], "the conversation stays with the agent that finished");
        assert!(bench.provider.last().prompt.mentions("light rain"));
    });
}

#[test]
fn three_agents_run_at_once_each_told_only_its_own() {
    each(FORMATS, |wire| {
        // No handler returns before all three have been called.
        let barrier = Arc::new(Barrier::new(3));
        let meeting = Entry::matching("*").with_handler(move |call: Invocation| {
            let barrier = Arc::clone(&barrier);
            async move {
                barrier.wait().await;
                Ok(format!("result of {}", call.tool()))
            }
        });
        let mut bench = Bench::new(travel_with([meeting]), wire, multilingual);
        bench.provider.script([Step::Always(three_agents)]);
        let reply = bench.ask(THREE_THINGS);
        assert_eq!(agents(&reply), ["transport", "hotel", "trip"]);
        assert_eq!(ran(&reply), ["search_flights", "search_hotels", "plan_itinerary"]);
        assert_eq!(reply.text, "Merged.");

        let (catalog, mut exchanges) = (bench.supervisor.registry().catalog(), bench.provider.exchanges());
        let merging = exchanges.pop().unwrap().prompt;
        assert!(
            merging.declared.is_empty() && ["transport", "hotel", "trip"].iter().all(|agent| merging.mentions(agent))
        );
        assert_eq!(exchanges.len(), 6);
        for prompt in exchanges.iter().map(|exchange| &exchange.prompt) {
            let [agent] = speakers(prompt)[..] else { panic!("not one base prompt") };
            assert!(prompt.offered().iter().all(|tool| catalog.get(tool).unwrap().agent() == Some(agent)));
            assert!(prompt.offered().len() <= 2, "{agent} was offered {:?}", prompt.offered());
        }

        bench.ask("第二家酒店怎么样");
        let follow_up = bench.provider.last().prompt;
        assert!(follow_up.mentions("result of search_hotels") && follow_up.mentions("The transport answer."));
        assert!(!follow_up.mentions("result of search_flights"));
    });
}

#[test]
fn an_agent_that_fails_or_hangs_does_not_lose_the_others_answers() {
    let hanging =
        Entry::matching("search_hotels").with_handler(|_| std::future::pending::<Result<&str, HandlerError>>());
    let others = Entry::matching("*").with_handler(|_| async { Ok("rows") });
    let mut bench = Bench::new(travel_with([others, hanging]), CHAT, |builder| {
        multilingual(builder).agent_timeout(Duration::from_secs(10)).max_steps(2).merge(Merge::Join)
    });
    bench.provider.script([Step::Always(|prompt| match speakers(prompt)[..] {
        ["trip"] => vec![calling("plan_itinerary")],
        _ => three_agents(prompt),
    })]);
    let reply = bench.ask(THREE_THINGS);
    assert_eq!(reply.text, "The transport answer.\n\n（这部分未能完成：hotel, trip）");
    let error = |at: usize| reply.parts[at].answer.clone().unwrap_err().to_string();
    assert_eq!([error(1), error(2)], ["no answer within 10s", "the model was still calling tools after 2 steps"]);
    assert_eq!(bench.conversation.agents().collect::<Vec<_>>(), ["transport"]);
}

#[test]
fn answers_are_joined_when_the_merging_call_fails() {
    let mut bench = Bench::travel(CHAT);
    let answer = || Step::Emit(vec![words("One.")]);
    bench.provider.script([answer(), answer(), answer(), Step::Fail(500, "overloaded")]);
    assert_eq!(bench.ask(THREE_THINGS).text, "One.\n\nOne.\n\nOne.");
}

#[test]
fn a_message_that_nobody_could_answer_is_an_error_and_is_forgotten() {
    let mut bench = Bench::travel(CHAT);
    bench.provider.script([Step::Fail(429, "slow down")]);
    let error = bench.try_ask("成都哪里好吃", Options::new()).unwrap_err();
    assert!(error.kind() == ErrorKind::Provider && error.to_string().contains("slow down"), "{error}");
    assert_eq!(bench.conversation.turns().count(), 0);

    let error = bench.try_ask("Hello", to("hotle")).unwrap_err();
    assert_eq!(error.to_string(), "the registry has no agent named `hotle`; it has transport, hotel, food, trip");
}

#[test]
fn a_follow_up_stays_unless_the_router_is_sure_of_another_agent() {
    let mut bench = Bench::travel(CHAT);
    let turns = [
        ("Find me a hotel in Chengdu", "hotel"),
        ("Anything cheaper?", "hotel"),
        ("好的，就这样", "hotel"),
        ("Which ramen shop has the tastiest noodles?", "food"),
        (WEATHER, "trip"),
    ];
    for (message, agent) in turns {
        assert_eq!(agents(&bench.ask(message)), [agent], "{message}");
    }
    assert!(bench.provider.last().prompt.mentions("Anything cheaper?"), "a new agent hears what it missed");
}

#[test]
fn hand_offs_are_bounded_and_cannot_cycle() {
    let back_and_forth: fn(&Prompt) -> Vec<Part> =
        |prompt| vec![need_tool(&[if speakers(prompt) == ["hotel"] { "get_weather" } else { "search_hotels" }])];
    let round_the_houses: fn(&Prompt) -> Vec<Part> = |prompt| match speakers(prompt)[..] {
        ["hotel"] => vec![need_tool(&["get_weather"])],
        ["trip"] => vec![need_tool(&["search_restaurants"])],
        _ => vec![need_tool(&["search_flights"])],
    };
    // A tool call in between starts a new request, which must still know who has had the message.
    let after_a_call: fn(&Prompt) -> Vec<Part> = |prompt| match speakers(prompt)[..] {
        ["hotel"] => vec![need_tool(&["get_weather"])],
        _ if !prompt.calls.contains(&"get_weather".into()) => vec![calling("get_weather")],
        _ => vec![need_tool(&["search_hotels"])],
    };
    let first = "hotel>trip:get_weather";
    let cases = [
        (back_and_forth, vec![first]),
        (round_the_houses, vec![first, "trip>food:search_restaurants"]),
        (after_a_call, vec![first]),
    ];
    each(cases, |(model, expected)| {
        let mut bench = Bench::travel(CHAT);
        bench.provider.script([Step::Always(model)]);
        let reply = bench.ask_with("Help me out.", to("hotel"));
        assert_eq!(bench.hand_offs(), expected);
        assert!(reply.text.starts_with("I could not finish this") && bench.provider.count() <= 5, "{}", reply.text);
    });
}

#[test]
fn an_agent_never_runs_a_tool_that_it_does_not_own() {
    let caller = Entry::matching("*").with_handler(|call: Invocation| async move { Ok(format!("{:?}", call.agent())) });
    let weather = || travel_call("get_weather");
    each(FORMATS, |wire| {
        let mut bench = Bench::new(travel_with([caller.clone()]), wire, multilingual);
        for attempt in [Part::Call(weather()), use_tool("get_weather", &weather().arguments)] {
            bench.provider.script([Step::Emit(vec![calling("search_hotels"), attempt.clone()])]);
            assert_eq!(ran(&bench.ask_with("A hotel, please.", to("hotel"))), ["search_hotels"]);

            bench.provider.script([Step::Emit(vec![attempt]), Step::Emit(vec![calling("get_weather")])]);
            let reply = bench.ask_with("And then?", to("hotel"));
            assert_eq!(reply.parts[0].steps.iter().map(|step| &step.result).collect::<Vec<_>>(), [r#"Some("trip")"#]);
        }
    });
}

#[test]
fn the_model_is_told_what_went_wrong_with_a_call() {
    async fn crash(_: Invocation) -> Result<&'static str, HandlerError> {
        panic!("on purpose")
    }
    let entries = [
        Entry::matching("get_weather").with_handler(|_| async { Err::<&str, _>("the station is down".into()) }),
        Entry::matching("search_attractions").with_handler(crash),
        Entry::matching("plan_itinerary").with_handler(|_| std::future::pending::<Result<&str, HandlerError>>()),
    ];
    let mut bench =
        Bench::new(travel_with(entries), CHAT, |builder| multilingual(builder).tool_timeout(Duration::from_secs(2)));
    let unhandled = Call::new("convert_currency", json!({"amount": 1, "from": "USD", "to": "CNY"}));
    let mut calls = ["get_weather", "search_attractions", "plan_itinerary"].map(travel_call).to_vec();
    calls.extend([unhandled, Call::new("get_weather", json!({"city": 7}))]);
    bench.provider.script([Step::Reach(calls)]);
    assert_eq!(bench.ask_with("Everything about Chengdu.", to("trip")).text, DONE);
    for told in
        ["the station is down", "the tool crashed", "no result within 2s", "has no handler", "/city 7 is not of type"]
    {
        assert!(bench.provider.last().prompt.mentions(told), "{told}");
    }
}

#[test]
fn handlers_read_the_run_and_share_the_state_of_one_conversation() {
    #[derive(Clone, Default)]
    struct Calls(usize);
    let counting = Entry::matching("*").with_handler(|call: Invocation| async move {
        call.state().update(|Calls(count)| *count += 1);
        Ok(format!("{} after {:?}", call.input(), call.steps().iter().map(|step| &step.tool).collect::<Vec<_>>()))
    });
    let mut bench = Bench::new(travel_with([counting]), CHAT, multilingual);
    bench.provider.script([Step::Reach(vec![travel_call("search_hotels"), travel_call("book_hotel")])]);
    let reply = bench.ask("Book the hotel");
    assert_eq!(reply.parts[0].steps[1].result, r#"Book the hotel after ["search_hotels"]"#);
    bench.provider.script([Step::Reach(vec![travel_call("get_weather")])]);
    bench.ask(WEATHER);
    assert_eq!(bench.conversation.state().get::<Calls>().unwrap().0, 3);
}

#[test]
fn agents_side_by_side_hand_a_message_to_a_third_only_once() {
    let mut bench = Bench::travel(CHAT);
    bench.provider.script([Step::Always(|prompt| match speakers(prompt)[..] {
        ["food"] if prompt.calls.is_empty() => vec![calling("search_restaurants")],
        [_] if prompt.calls.is_empty() => vec![need_tool(&["search_restaurants"])],
        _ => vec![words(DONE)],
    })]);
    assert_eq!(ran(&bench.ask(THREE_THINGS)), ["search_restaurants"]);
    assert_eq!(bench.hand_offs().len(), 1);
}

#[test]
fn a_cut_merge_an_empty_answer_and_a_late_failure_are_not_passed_off_as_answers() {
    let cut = |content| {
        Step::Verbatim(
            json!({"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": "length"}]}),
        )
    };
    let mut bench = Bench::travel(CHAT);
    let whole = || Step::Emit(vec![words("Whole.")]);
    bench.provider.script([whole(), whole(), whole(), cut("Who")]);
    assert_eq!(bench.ask(THREE_THINGS).text, ["Whole."; 3].join("\n\n"));

    bench.provider.script([cut("")]);
    assert!(bench.try_ask("成都有什么酒店", to("hotel")).unwrap_err().to_string().contains("out of tokens"));
    bench.provider.script([Step::Reach(vec![travel_call("book_hotel")]), Step::Fail(503, "down")]);
    assert!(bench.try_ask("订竹影客栈", to("hotel")).unwrap_err().to_string().contains("after calls to book_hotel"));
}
