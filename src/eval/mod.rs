//! Measures the gateway on labelled cases, beside simpler ways of choosing tools.
//!
//! Every figure comes from the engine that serves requests, so it cannot drift from what users get.

mod bill;
mod cases;
mod files;
mod live;
mod misses;
mod print;
mod rate;
mod recorded;
mod score;
mod simulator;
mod strategy;
mod transcript;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

pub(crate) use cases::Suite;
pub(crate) use files::load;
pub(crate) use live::{Live, Route};
pub(crate) use rate::Rate;

use crate::error::{Error, ErrorKind, Result};
use crate::turn::Settings;
use misses::Miss;
use score::Score;
use simulator::Simulator;
use strategy::{Runner, Strategy};

/// The version of the JSON that is printed.
const VERSION: u32 = 1;

pub(crate) struct Evaluation {
    pub settings: Settings,
    /// The model whose prices the bill uses.
    pub llm: String,
    pub baselines: bool,
    /// Every other conversation is traffic to learn from, and only the rest is scored.
    pub learn: bool,
    /// How many conversations of each suite are billed.
    pub conversations: usize,
    /// How many misses of each suite are listed.
    pub misses: usize,
}

#[derive(Serialize)]
pub(crate) struct Report {
    version: u32,
    llm: String,
    /// Whether prices are known for it. If not, the bill uses the defaults.
    priced: bool,
    /// Needed tools found by toolsieve, as the mean of the suites that have labels.
    pub found: Option<Rate>,
    suites: Vec<SuiteReport>,
}

#[derive(Serialize)]
struct SuiteReport {
    name: String,
    cases: usize,
    /// The cases that need a tool.
    labelled: usize,
    scores: Vec<Score>,
    misses: Vec<Miss>,
}

impl Evaluation {
    pub async fn run(&self, suites: Vec<Suite>) -> Result<Report> {
        let simulator = Simulator::start(&self.llm, self.settings.prices.of(&self.llm)).await?;
        let mut reports = Vec::new();
        for suite in suites {
            // Nothing that is learned from one suite helps the next.
            let scratch = tempfile::tempdir().map_err(|error| Error::new(ErrorKind::Store, error))?;
            let runner = |strategy| Runner::new(strategy, &self.settings, &simulator, scratch.path());
            let runners: Vec<Runner> = Strategy::all(self).map(runner).collect::<Result<_>>()?;
            let (traffic, suite) = if self.learn { suite.halves() } else { (Suite::default(), suite) };
            if suite.is_empty() {
                return Err(Error::new(
                    ErrorKind::Tools,
                    format!("{}: --learn needs at least two conversations", suite.name),
                ));
            }
            reports.push(self.measure(&runners, &traffic, &suite).await?);
        }
        let judged = if self.learn { Strategy::Taught } else { Strategy::Toolsieve };
        let scores = reports.iter().flat_map(|suite| &suite.scores).filter(|score| score.strategy == judged);
        let found = Rate::mean(&scores.filter_map(|score| score.found).collect::<Vec<_>>());
        let priced = self.settings.prices.knows(&self.llm);
        Ok(Report { version: VERSION, llm: self.llm.clone(), priced, found, suites: reports })
    }

    async fn measure(&self, runners: &[Runner<'_>], traffic: &Suite, suite: &Suite) -> Result<SuiteReport> {
        let billed: Vec<_> = suite.conversations().into_iter().take(self.conversations).collect();
        let bar = progress(traffic.cases.len() + runners.len() * (suite.cases.len() + 2 * billed.len()));
        let (mut scores, mut misses) = (Vec::new(), Vec::new());
        for runner in runners {
            bar.set_message(format!("{}: {}", suite.name.escape_debug(), runner.strategy));
            if runner.strategy == Strategy::Taught {
                runner.teach(traffic, &bar).await?;
            }
            let (mut score, missed) = runner.score(suite, &bar).await?;
            score.bill = runner.bill(suite, &billed, score.chooser_cost, &bar).await?;
            if runner.strategy == Strategy::Toolsieve && self.misses > 0 {
                misses = runner.worst(suite, missed, self.misses).await?;
            }
            scores.push(score);
        }
        bill::compare(&mut scores);
        let labelled = suite.cases.iter().filter(|case| !case.expected.is_empty()).count();
        Ok(SuiteReport { name: suite.name.clone(), cases: suite.cases.len(), labelled, scores, misses })
    }
}

/// It is drawn only on a terminal.
fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {eta}").expect("a valid template");
    ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
