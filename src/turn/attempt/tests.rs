//! The retry ladder, and the permitted set at every way to a call.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::findings::Findings;
use super::ladder::Step::{Deliver, GiveUp, Repair, Reroute};
use super::ladder::{Ladder, Outcome, Step};
use super::verdict::{Judge, Matches, Verdict};
use crate::assembly::{Context, PromptAssembly, Rewrite};
use crate::conversation::Call;
use crate::error::Result;
use crate::json::Json;
use crate::reroute::sieve_whole;
use crate::turn::fixture::{Case, DANGEROUS, OMITTED, PICKED};
use crate::turn::plan::Plan;
use crate::usage::Fallback;
use crate::wire::{Block, FORMATS};

const TEXT: Outcome = Outcome { has_sound_call: false, asks_for_tools: false, has_faulty_call: false };
const ASKS: Outcome = Outcome { asks_for_tools: true, ..TEXT };
const FAULTY: Outcome = Outcome { has_faulty_call: true, ..TEXT };

#[test]
fn the_ladder_allows_two_reroutes_and_one_repair() {
    let table: [(&[Outcome], &[Step]); 7] = [
        (&[TEXT], &[Deliver]),
        (&[ASKS, ASKS, ASKS], &[Reroute, Reroute, GiveUp]),
        (&[FAULTY, FAULTY], &[Repair, GiveUp]),
        (&[ASKS, FAULTY, ASKS, TEXT], &[Reroute, Repair, Reroute, Deliver]),
        (&[FAULTY, ASKS, ASKS, FAULTY], &[Repair, Reroute, Reroute, GiveUp]),
        (&[Outcome { has_faulty_call: true, ..ASKS }, FAULTY], &[Reroute, Repair]),
        (&[ASKS, ASKS, Outcome { has_sound_call: true, ..ASKS }], &[Reroute, Reroute, Deliver]),
    ];
    for (outcomes, expected) in table {
        let mut ladder = Ladder::default();
        let steps: Vec<Step> = outcomes.iter().map(|outcome| ladder.climb(*outcome)).collect();
        assert_eq!(steps, expected, "{outcomes:?}");
    }
}

#[test]
fn the_ladder_allows_one_fallback_of_any_class() {
    let mut ladder = Ladder::default();
    assert!(ladder.fall_back(Fallback::NativeRoute));
    assert!(!ladder.fall_back(Fallback::Original));
    assert_eq!((ladder.fallback(), ladder.climb(ASKS)), (Some(Fallback::NativeRoute), Reroute));
}

struct Forbid;

impl Rewrite for Forbid {
    fn rewrite(&self, assembly: &mut PromptAssembly, _: &Context<'_>) -> Result<()> {
        assembly.retain_tools(|tool| tool.name() != DANGEROUS);
        Ok(())
    }
}

/// The calls that the client gets when the model makes this one; `None` if it is asked again.
fn judge(plan: &mut Plan, ladder: &mut Ladder, name: &str, arguments: &Value) -> Option<Vec<Call>> {
    let format = plan.request().format();
    let blocks = vec![format.new_call("1", name, &Json::parse(arguments.to_string()).unwrap())];
    let findings = Findings::new(plan, blocks.clone(), sieve_whole(format, &blocks, plan), None);
    let found = |wish: &str| (wish.to_owned(), plan.request().tools().position(wish).into_iter().collect());
    let matches: Matches = findings.wishes().map(found).collect();
    let step = ladder.climb(findings.outcome);
    let judge = Judge { plan, ladder, matches: &matches, busy_agents: &HashSet::new(), missed: &mut Vec::new() };
    match judge.verdict(findings, step) {
        Verdict::Deliver(delivery) => Some(delivery.shown.iter().filter_map(Block::call).cloned().collect()),
        Verdict::AskAgain | Verdict::HandOff(_) => None,
    }
}

#[test]
fn only_a_permitted_tool_reaches_the_client_or_the_model() {
    let wrapped = |name| json!({"name": name, "arguments": {"id": 1}});
    // The model makes the same call until the client gets an answer.
    let table = [
        (PICKED, json!({"id": 1}), Some(PICKED)),
        (OMITTED, json!({"id": 1}), Some(OMITTED)),
        ("use_tool", wrapped(OMITTED), Some(OMITTED)),
        (DANGEROUS, json!({"id": 1}), None),
        (DANGEROUS, json!({"id": "invalid"}), None),
        ("use_tool", wrapped(DANGEROUS), None),
        ("List_Invoices", json!({"id": 1}), Some(PICKED)),
        ("functions.DIM_LIGHTS:0", json!({"id": 1}), Some(OMITTED)),
        ("Use_Tool<|channel|>commentary", wrapped("Dim_Lights"), Some(OMITTED)),
        ("Erase_Disk", json!({"id": 1}), None),
        ("default_api.use_tool", wrapped("ERASE_DISK"), None),
        ("needTool", json!({"tools": [DANGEROUS]}), None),
        ("need_tool", json!({"tools": [DANGEROUS]}), None),
    ];
    for format in FORMATS {
        for (name, arguments, expected) in &table {
            let mut case = Case { format: format.name(), ..Case::default() };
            case.settings.rewrites.push(Arc::new(Forbid));
            let (mut plan, mut ladder) = (case.plan(), Ladder::default());
            let delivered = (0..4).find_map(|_| judge(&mut plan, &mut ladder, name, arguments)).unwrap();
            let delivered: Vec<&str> = delivered.iter().map(|call| call.name.as_str()).collect();
            assert_eq!(delivered, expected.as_slice(), "{}: {name} {arguments}", format.name());
            assert!(!plan.body().unwrap().unwrap().as_str().contains("Erases a disk"));
        }
    }
}

#[test]
fn no_argument_is_lost_or_invented_through_use_tool() {
    let meant = Some(json!({"id": 1}));
    // `None` where the model has to be asked again.
    let table = [
        (json!({"name": OMITTED, "id": 1}), &meant),
        (json!({"name": OMITTED, "arguments": {}, "id": 1}), &meant),
        (json!({"name": OMITTED, "arguments": "{\"id\": 1}"}), &meant),
        (json!({"name": OMITTED, "parameters": {"id": 1}}), &meant),
        (json!({"name": OMITTED, "arguments": {"arguments": {"id": 1}}}), &meant),
        (json!({"name": OMITTED, "arguments": {"id": 1}, "id": 2}), &None),
        (json!({"name": OMITTED, "arguments": {"id": 1}, "gently": true}), &None),
        (json!({"name": OMITTED, "arguments": "id is 1"}), &None),
        (json!({"name": OMITTED}), &None),
    ];
    for (format, (wrapper, expected)) in FORMATS.iter().flat_map(|format| table.iter().map(move |row| (format, row))) {
        let mut plan = Case { format: format.name(), ..Case::default() }.plan();
        let calls = judge(&mut plan, &mut Ladder::default(), "use_tool", wrapper);
        let arguments = calls.map(|calls| serde_json::from_str::<Value>(&calls[0].arguments).unwrap());
        assert_eq!(arguments, **expected, "{}: {wrapper}", format.name());
    }
}

#[test]
fn every_wish_is_answered_however_it_is_written() {
    let wanted: Vec<String> = (40..80).map(|number| format!("gauge_{number}")).collect();
    let objects: Vec<Value> = wanted.iter().map(|name| json!({"name": name})).collect();
    let lists = [json!({"tools": wanted}), json!({"tools": json!(wanted).to_string()}), json!({"names": objects})];
    for (format, arguments) in FORMATS.iter().flat_map(|format| lists.iter().map(move |list| (format, list))) {
        let mut plan = Case { format: format.name(), ..Case::default() }.plan();
        assert_eq!(judge(&mut plan, &mut Ladder::default(), "need_tool", arguments), None);
        let is_shown = |name: &String| plan.offer().is_shown(plan.request().tools().position(name).unwrap());
        assert!(wanted.iter().all(is_shown), "{}: {arguments}", format.name());
    }
}
