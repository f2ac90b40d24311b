//! Sends each case to a real model, with and without the gateway.

use std::fmt;

use http::StatusCode;
use serde::Serialize;

use super::cases::{Case, Suite};
use super::evaluation::VERSION;
use super::progress::progress;
use super::rate::Rate;
use super::transcript::Transcript;
use crate::catalog::Catalog;
use crate::conversation::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::mode::Mode;
use crate::provider::Provider;
use crate::schema::Validator;
use crate::turn::{self, Engine, Inbound, Options, Settings};
use crate::usage::Record;
use crate::wire::{Answer, Block};

/// The first call, two reroutes, a repair and a fallback.
const MOST_CALLS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Route {
    Direct,
    /// Through the gateway, which declares its picks.
    Native,
    /// Through the gateway, which gives its picks in a note.
    UseTool,
}

pub(crate) struct Live {
    pub provider: Provider,
    pub routes: Vec<Route>,
    pub suites: Vec<Suite>,
}

#[derive(Serialize)]
pub(crate) struct LiveReport {
    version: u32,
    pub(super) llm: String,
    pub(super) cases: usize,
    pub(super) routes: Vec<Outcome>,
}

#[derive(Serialize)]
pub(super) struct Outcome {
    pub route: Route,
    /// Of the cases that were answered, those with a call to a tool that is not expected.
    pub wrong_tool_rate: Option<Rate>,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Default, Serialize)]
pub(super) struct Counts {
    /// There were calls, all to expected tools.
    pub right: usize,
    pub wrong_tool: usize,
    pub no_call: usize,
    /// The provider gave an error.
    pub failed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_error: Option<String>,
    /// Cases with a call whose arguments do not fit its tool's schema.
    pub argument_errors: usize,
    pub reroutes: u32,
    pub repairs: u32,
    /// Cases in which the provider refused the gateway's request, and answered a fallback.
    pub fallbacks: usize,
    /// As the provider billed them, hidden calls and the LLM that chose the tools included.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Live {
    fn cases(suite: &Suite) -> impl Iterator<Item = &Case> {
        suite.cases.iter().filter(|case| !case.expected.is_empty())
    }

    pub fn case_count(&self) -> usize {
        self.suites.iter().flat_map(Self::cases).count()
    }

    /// The least and the most calls to the model that a run makes.
    pub fn calls(&self) -> (usize, usize) {
        let most: usize = self.routes.iter().map(|route| if *route == Route::Direct { 1 } else { MOST_CALLS }).sum();
        (self.case_count() * self.routes.len(), self.case_count() * most)
    }

    /// The most calls to an LLM that chooses the tools.
    pub fn chooser_calls(&self) -> usize {
        self.case_count() * self.routes.iter().filter(|route| **route != Route::Direct).count()
    }

    pub async fn run(&self, settings: &Settings) -> Result<LiveReport> {
        let (bar, mut routes) = (progress(self.calls().0), Vec::new());
        for &route in &self.routes {
            bar.set_message(route.to_string());
            let mut settings = settings.clone();
            settings.routing.chooser = settings.routing.chooser.map(|chooser| chooser.forgetful());
            let (engine, mut counts) = (Engine::new(settings)?, Counts::default());
            let mode = Some(if route == Route::Direct { Mode::Off } else { Mode::PerTurn });
            for suite in &self.suites {
                let blanks = Transcript::blanks(&self.provider, suite);
                for case in Self::cases(suite) {
                    let options = Options { mode, by_note: route == Route::UseTool, ..Options::default() };
                    let inbound =
                        Inbound::drafted(&self.provider, &blanks[case.catalog].holding(&case.messages), options);
                    let outbound = turn::answer(&engine, inbound).await;
                    let is_locked_out = outbound.status == StatusCode::UNAUTHORIZED;
                    match outbound.read(&self.provider).await {
                        Ok((answer, record)) => {
                            counts.add(case, &suite.catalogs[case.catalog], &answer, self.billed(&answer, record))
                        }
                        Err(error) if is_locked_out => {
                            return Err(error.reworded(format!("{error}; the key is TOOLSIEVE_API_KEY")));
                        }
                        Err(error) => {
                            counts.failed += 1;
                            counts.first_error.get_or_insert(error.to_string());
                        }
                    }
                    bar.inc(1);
                }
            }
            routes.push(Outcome {
                route,
                wrong_tool_rate: Rate::new(counts.wrong_tool, self.case_count() - counts.failed),
                counts,
            });
        }
        // A request may well be too large without the gateway, but then not with it.
        if routes.iter().all(|outcome| outcome.counts.failed == self.case_count()) {
            let cause = routes.iter().find_map(|outcome| outcome.counts.first_error.as_deref()).unwrap_or_default();
            return Err(Error::new(ErrorKind::Provider, format!("no call was answered: {cause}")));
        }
        Ok(LiveReport { version: VERSION, llm: self.provider.model.clone(), cases: self.case_count(), routes })
    }

    /// An answer that is only passed on has begun before its usage is known.
    fn billed(&self, answer: &Answer, mut record: Record) -> Record {
        if record.usage.is_empty() {
            record.usage.extend(self.provider.format.usage_keys().read(&answer.usage));
        }
        record
    }
}

impl Counts {
    fn add(&mut self, case: &Case, catalog: &Catalog, answer: &Answer, record: Record) {
        let calls: Vec<&Call> = answer.blocks.iter().filter_map(Block::call).collect();
        match calls.iter().all(|call| case.expected.contains(&call.name)) {
            _ if calls.is_empty() => self.no_call += 1,
            true => self.right += 1,
            false => self.wrong_tool += 1,
        }
        let fault = |call: &&Call| Validator::new(catalog.get(&call.name)?.parameters.as_ref()).fault(&call.arguments);
        self.argument_errors += usize::from(calls.iter().any(|call| fault(call).is_some()));
        self.reroutes += record.reroutes;
        self.repairs += record.repairs;
        self.fallbacks += usize::from(record.fallback.is_some());
        for usage in record.usage.iter().chain(record.chooser.iter().map(|(_, usage)| usage)) {
            self.input_tokens += usage.input;
            self.output_tokens += usage.output;
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Direct => "direct",
            Self::Native => "gateway, native",
            Self::UseTool => "gateway, use_tool",
        })
    }
}
