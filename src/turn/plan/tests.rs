//! Which opening a new conversation gets.

use serde_json::json;

use crate::ledger::Form::{Everything, Trimmed, Untouched};
use crate::ledger::Route::{Declare, Native, Note};
use crate::mode::{LateTools, Mode};
use crate::turn::fixture::{Case, OMITTED, PICKED};
use crate::untrimmed::Untrimmed;
use crate::usage::Fallback;

fn anthropic(case: &mut Case, model: &'static str) {
    (case.format, case.model) = ("anthropic", model);
    case.extra = json!({"cache_control": {"type": "ephemeral"}});
}

#[test]
fn the_route_of_later_tools_follows_the_format_the_cache_and_the_settings() {
    let table = [
        ("a format without a route of its own", Case::default(), Note),
        ("no cache to keep", Case::with(|case| case.conditions.forecast.caches = false), Declare),
        ("per-turn", Case::with(|case| case.settings.mode = Mode::PerTurn), Declare),
        ("--no-use-tool", Case::with(|case| case.settings.use_tool = false), Declare),
        ("a model that loads tools", Case::with(|case| case.format = "responses"), Native),
        ("an older one", Case::with(|case| (case.format, case.model) = ("responses", "gpt-4.1")), Note),
        (
            "a model that has refused its route",
            Case::with(|case| (case.format, case.conditions.refuses_native) = ("responses", true)),
            Note,
        ),
        (
            "--late-tools note",
            Case::with(|case| (case.format, case.settings.late_tools) = ("responses", LateTools::Note)),
            Note,
        ),
        (
            "per-turn on a model that signs its opening",
            Case::with(|case| {
                anthropic(case, "claude-opus-5-5");
                case.settings.mode = Mode::PerTurn;
            }),
            Native,
        ),
    ];
    for (name, mut case, route) in table {
        case.settings.companions = Some(0);
        let plan = case.plan();
        assert_eq!((plan.offer().opening().form, plan.offer().route()), (Trimmed, route), "{name}");
        let is_shown = |name| plan.offer().is_shown(plan.request().tools().position(name).unwrap());
        assert!(is_shown(PICKED) && !is_shown(OMITTED), "{name}");
    }
}

#[test]
fn an_opening_that_drops_no_tool_says_why() {
    let table = [
        (Case::with(|case| case.tools = 10), Everything, Untrimmed::SmallCatalog),
        (Case::with(|case| case.settings.mode = Mode::Lossless), Everything, Untrimmed::Lossless),
        (Case::with(|case| case.extra = json!({"n": 2})), Everything, Untrimmed::MultipleChoices),
        (Case::with(|case| case.start.fallback = Some(Fallback::Original)), Untouched, Untrimmed::Fallback),
        (Case::with(|case| case.conditions.forecast.reroutes = 50.0), Everything, Untrimmed::CheaperWhole),
        (
            Case::with(|case| {
                anthropic(case, "claude-opus-5-5");
                (case.settings.use_tool, case.conditions.refuses_native) = (false, true);
            }),
            Everything,
            Untrimmed::NoLateRoute,
        ),
    ];
    for (case, form, reason) in table {
        let plan = case.plan();
        assert_eq!((plan.offer().opening().form, plan.offer().opening().reason), (form, Some(reason)));
    }
}

#[test]
fn a_forced_tool_is_declared_whatever_the_router_thinks() {
    let forced = json!({"tool_choice": {"type": "function", "function": {"name": OMITTED}}});
    let plan = Case::with(|case| case.extra = forced).plan();
    assert!(plan.offer().is_declared(plan.request().tools().position(OMITTED).unwrap()));
}
