//! Sends each case to a real model, with and without the gateway.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use http::StatusCode;

use super::cases::{Case, Suite};
use super::journal::Journal;
use super::live_report::LiveReport;
use super::progress::progress;
use super::transcript::Transcript;
use super::trial::{Route, Trial};
use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Result};
use crate::mode::Mode;
use crate::provider::Provider;
use crate::turn::{self, Engine, Inbound, Options, Settings};

/// The first call, two reroutes, a repair and a fallback.
const MOST_CALLS: usize = 5;

pub(crate) struct Live {
    provider: Provider,
    routes: Vec<Route>,
    suites: Vec<Suite>,
    journal: Journal,
}

/// The calls that a run has yet to make.
#[derive(Default)]
pub(crate) struct Calls {
    pub least: usize,
    pub most: usize,
    /// The most to an LLM that chooses the tools.
    pub chooser: usize,
}

/// One case, as a request.
struct Question<'a> {
    case: &'a Case,
    catalog: &'a Catalog,
    inbound: Inbound,
    /// Stands for the model, the tools, the messages and the labels.
    digest: String,
}

impl Live {
    /// `journal` is a file of the answers so far, which need not exist yet.
    pub fn new(provider: Provider, routes: Vec<Route>, suites: Vec<Suite>, journal: Option<PathBuf>) -> Result<Self> {
        let live = Self { provider, routes, suites, journal: Journal::open(journal)? };
        if live.questions().next().is_none() {
            return Err(Error::new(ErrorKind::Tools, "--live needs cases that say which tools they need"));
        }
        Ok(live)
    }

    fn questions(&self) -> impl Iterator<Item = Question<'_>> {
        self.suites.iter().flat_map(move |suite| {
            let blanks = Transcript::blanks(&self.provider, suite);
            suite.cases.iter().enumerate().filter(|(_, case)| !case.expected.is_empty()).map(move |(at, case)| {
                let draft = blanks[case.catalog].holding(&case.messages);
                let inbound = Inbound::drafted(&self.provider, &draft, Options::default());
                let labels = format!("{} {at} {:?}", inbound.uri, case.expected);
                let digest = blake3::Hasher::new().update(&inbound.body).update(labels.as_bytes()).finalize();
                Question { case, catalog: &suite.catalogs[case.catalog], inbound, digest: digest.to_hex()[..32].into() }
            })
        })
    }

    pub fn calls(&self) -> Calls {
        let mut calls = Calls::default();
        for question in self.questions() {
            for route in self.routes.iter().filter(|route| self.journal.answer(**route, &question.digest).is_none()) {
                let is_direct = *route == Route::Direct;
                calls.least += 1;
                calls.most += if is_direct { 1 } else { MOST_CALLS };
                calls.chooser += usize::from(!is_direct);
            }
        }
        calls
    }

    /// One route after another, so that each finds the provider's cache as its own traffic has left it.
    pub async fn run(&self, settings: &Settings) -> Result<LiveReport> {
        let (bar, mut routes) = (progress(self.calls().least), Vec::new());
        for &route in &self.routes {
            bar.set_message(route.to_string());
            let mut settings = settings.clone();
            settings.routing.chooser = settings.routing.chooser.map(|chooser| chooser.forgetful());
            let (engine, mut trials) = (Engine::new(settings)?, Vec::new());
            for question in self.questions() {
                if let Some(earlier) = self.journal.answer(route, &question.digest) {
                    trials.push(earlier.clone());
                    continue;
                }
                let trial = self.ask(&engine, route, question).await?;
                self.journal.append(&trial)?;
                trials.push(trial);
                bar.inc(1);
            }
            routes.push((route, trials));
        }
        // A request may well be too large without the gateway, but then not with it.
        let mut errors = routes.iter().flat_map(|(_, trials)| trials).map(|trial| trial.error.as_deref());
        if errors.clone().all(|error| error.is_some()) {
            let cause = errors.next().flatten().unwrap_or_default();
            return Err(Error::new(ErrorKind::Provider, format!("no call was answered: {cause}")));
        }
        Ok(LiveReport::new(&self.provider.model, &routes))
    }

    async fn ask(&self, engine: &Arc<Engine>, route: Route, question: Question<'_>) -> Result<Trial> {
        let mode = match route {
            Route::Direct => Mode::Off,
            Route::Auto => Mode::Auto,
            Route::Native | Route::UseTool => Mode::PerTurn,
        };
        let options = Options { mode: Some(mode), by_note: route == Route::UseTool, ..Options::default() };
        let started = Instant::now();
        let outbound = turn::answer(engine, Inbound { options, ..question.inbound }).await;
        let is_locked_out = outbound.status == StatusCode::UNAUTHORIZED;
        let read = outbound.read(&self.provider).await;
        let blank = Trial::new(route, question.case, question.digest, started.elapsed());
        match read {
            Ok((answer, mut record)) => {
                // An answer that is only passed on has begun before its usage is known.
                if record.usage.is_empty() {
                    record.usage.extend(self.provider.format.usage_keys().read(&answer.usage));
                }
                Ok(blank.answered(question.case, question.catalog, &answer, &record))
            }
            Err(error) if is_locked_out => Err(error.reworded(format!("{error}; the key is TOOLSIEVE_API_KEY"))),
            Err(error) => Ok(Trial { error: Some(error.to_string()), ..blank }),
        }
    }
}
