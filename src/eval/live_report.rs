//! The figures of a live run: each route's own, and the routes compared case by case.

use serde::Serialize;

use super::evaluation::VERSION;
use super::rate::Rate;
use super::trial::{Grade, Route, Trial};
use crate::paired::{Gap, Pairs};

/// Each route, and one that it is compared with.
const COMPARED: [(Route, Route); 5] = [
    (Route::Auto, Route::Direct),
    (Route::Native, Route::Direct),
    (Route::UseTool, Route::Direct),
    (Route::UseTool, Route::Native),
    (Route::UseTool, Route::Auto),
];

#[derive(Serialize)]
pub(crate) struct LiveReport {
    version: u32,
    pub(super) llm: String,
    pub(super) cases: usize,
    pub(super) routes: Vec<Outcome>,
    pub(super) pairs: Vec<Comparison>,
}

/// Counts of cases, and sums over them.
#[derive(Serialize)]
pub(super) struct Outcome {
    pub route: Route,
    /// Of all the cases.
    pub right_rate: Option<Rate>,
    /// Of the cases that were answered, those with a call to a tool that is not expected.
    pub wrong_tool_rate: Option<Rate>,
    pub right: usize,
    pub right_and_valid: usize,
    pub wrong_tool: usize,
    pub no_call: usize,
    pub failed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_error: Option<String>,
    pub argument_errors: usize,
    pub silent_misses: usize,
    pub trimmed: usize,
    pub by_note: usize,
    pub reroutes: u64,
    pub repairs: u64,
    pub fallbacks: usize,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub median_seconds: f64,
}

#[derive(Serialize)]
pub(super) struct Comparison {
    pub route: Route,
    pub against: Route,
    pub right: Paired,
    pub right_and_valid: Paired,
}

#[derive(Serialize)]
pub(super) struct Paired {
    /// The cases that only the route passes, and those that only the other does.
    pub won: u64,
    pub lost: u64,
    #[serde(flatten)]
    pub gap: Option<Gap>,
    pub verdict: &'static str,
}

impl LiveReport {
    /// Each route has a trial for each case, in the same order.
    pub(super) fn new(llm: &str, routes: &[(Route, Vec<Trial>)]) -> Self {
        let trials = |wanted| routes.iter().find(|(route, _)| *route == wanted).map(|(_, trials)| trials);
        let compare = |(route, against)| {
            let (ours, theirs) = trials(route).zip(trials(against))?;
            let paired =
                |passes: fn(&Trial) -> bool| Paired::new(ours.iter().map(passes).zip(theirs.iter().map(passes)));
            let (right, right_and_valid) = (paired(Trial::is_right), paired(Trial::is_right_and_valid));
            Some(Comparison { route, against, right, right_and_valid })
        };
        Self {
            version: VERSION,
            llm: llm.to_owned(),
            cases: routes.first().map_or(0, |(_, trials)| trials.len()),
            routes: routes.iter().map(|(route, trials)| Outcome::new(*route, trials)).collect(),
            pairs: COMPARED.into_iter().filter_map(compare).collect(),
        }
    }
}

impl Outcome {
    fn new(route: Route, trials: &[Trial]) -> Self {
        let count = |test: fn(&Trial) -> bool| trials.iter().filter(|trial| test(trial)).count();
        let graded = |grade: Grade| trials.iter().filter(|trial| trial.grade == grade).count();
        let sum = |figure: fn(&Trial) -> u64| trials.iter().map(figure).fold(0, u64::saturating_add);
        let mut seconds: Vec<f64> = trials.iter().map(|trial| trial.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        Self {
            route,
            right_rate: Rate::new(graded(Grade::Right), trials.len()),
            wrong_tool_rate: Rate::new(graded(Grade::WrongTool), trials.len() - graded(Grade::Failed)),
            right: graded(Grade::Right),
            right_and_valid: count(Trial::is_right_and_valid),
            wrong_tool: graded(Grade::WrongTool),
            no_call: graded(Grade::NoCall),
            failed: graded(Grade::Failed),
            first_error: trials.iter().find_map(|trial| trial.error.clone()),
            argument_errors: count(|trial| trial.bad_arguments),
            silent_misses: count(|trial| trial.silent_miss),
            trimmed: count(|trial| trial.trimmed),
            by_note: count(|trial| trial.by_note),
            reroutes: sum(|trial| trial.reroutes.into()),
            repairs: sum(|trial| trial.repairs.into()),
            fallbacks: count(|trial| trial.fell_back),
            input_tokens: sum(|trial| trial.input_tokens),
            cached_tokens: sum(|trial| trial.cached_tokens),
            output_tokens: sum(|trial| trial.output_tokens),
            median_seconds: seconds.get(seconds.len() / 2).copied().unwrap_or_default(),
        }
    }
}

impl Paired {
    fn new(outcomes: impl Iterator<Item = (bool, bool)>) -> Self {
        let pairs: Pairs = outcomes.collect();
        let verdict = match (pairs.shows_a_rise(), pairs.reversed().shows_a_rise()) {
            (true, _) => "better",
            (_, true) => "worse",
            _ if pairs.reversed().rules_out_a_rise() => "no worse",
            _ => "too few to tell",
        };
        Self { won: pairs.only_first, lost: pairs.only_second, gap: pairs.gap(), verdict }
    }
}
