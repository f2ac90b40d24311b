//! Runs every strategy over every suite.

use serde::Serialize;

use super::bill::Headline;
use super::cases::Suite;
use super::misses::Miss;
use super::progress::progress;
use super::rate::Rate;
use super::score::{Score, compare_bills};
use super::simulator::Simulator;
use super::strategy::{Runner, Strategy};
use crate::error::{Error, ErrorKind, Result};
use crate::turn::Settings;

/// The version of the JSON that is printed.
pub(super) const VERSION: u32 = 1;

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
    pub(super) llm: String,
    /// Whether prices are known for it. If not, the bill uses the defaults.
    pub(super) priced: bool,
    /// Needed tools found by toolsieve, as the mean of the suites that have labels.
    pub found: Option<Rate>,
    pub(super) suites: Vec<SuiteReport>,
}

#[derive(Serialize)]
pub(super) struct SuiteReport {
    pub(super) name: String,
    pub(super) cases: usize,
    /// The cases that need a tool.
    pub(super) labelled: usize,
    /// `None` where no conversation was billed.
    pub(super) default_mode: Option<Headline>,
    pub(super) scores: Vec<Score>,
    pub(super) misses: Vec<Miss>,
}

impl Evaluation {
    pub async fn run(&self, suites: Vec<Suite>) -> Result<Report> {
        let simulator = Simulator::start(&self.llm, self.settings.prices.of(&self.llm)).await?;
        let mut reports = Vec::new();
        for suite in suites {
            // Nothing that is learned from one suite helps the next.
            let scratch = tempfile::tempdir().map_err(|error| Error::new(ErrorKind::Store, error))?;
            let runner = |strategy| Runner::new(strategy, &self.settings, &simulator, scratch.path());
            let runners: Vec<Runner> = self.strategies().map(runner).collect::<Result<_>>()?;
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

    fn strategies(&self) -> impl Iterator<Item = Strategy> {
        let wanted = [
            (Strategy::Toolsieve, true),
            (Strategy::Taught, self.learn),
            (Strategy::AllTools, true),
            (Strategy::Keywords, self.baselines),
            (Strategy::Bm25, self.baselines),
            (Strategy::Embeddings, self.baselines && self.settings.routing.encoder.is_some()),
        ];
        wanted.into_iter().filter_map(|(strategy, is_wanted)| is_wanted.then_some(strategy))
    }

    async fn measure(&self, runners: &[Runner<'_>], traffic: &Suite, suite: &Suite) -> Result<SuiteReport> {
        let billed: Vec<_> = suite.conversations().into_iter().take(self.conversations).collect();
        let bar = progress(traffic.cases.len() + runners.len() * (suite.cases.len() + 2 * billed.len()));
        let (mut scores, mut misses) = (Vec::new(), Vec::new());
        let (mut ours, mut direct) = (None, None);
        for runner in runners {
            bar.set_message(format!("{}: {}", suite.name.escape_debug(), runner.strategy));
            if runner.strategy == Strategy::Taught {
                runner.teach(traffic, &bar).await?;
            }
            let (mut score, missed) = runner.score(suite, &bar).await?;
            if !billed.is_empty() {
                let (bill, tally) = runner.bill(suite, &billed, score.chooser_cost, &bar).await?;
                score.bill = Some(bill);
                match runner.strategy {
                    Strategy::Toolsieve | Strategy::Taught => ours = Some(tally),
                    Strategy::AllTools => direct = Some((tally, runner.floor(suite, &billed).await?)),
                    Strategy::Keywords | Strategy::Bm25 | Strategy::Embeddings => {}
                }
            }
            if runner.strategy == Strategy::Toolsieve && self.misses > 0 {
                misses = runner.worst(suite, missed, self.misses).await?;
            }
            scores.push(score);
        }
        compare_bills(&mut scores);
        let labelled = suite.cases.iter().filter(|case| !case.expected.is_empty()).count();
        let default_mode =
            ours.zip(direct).map(|(ours, (direct, floor))| Headline::new(billed.len(), ours, direct, floor));
        Ok(SuiteReport { name: suite.name.clone(), cases: suite.cases.len(), labelled, default_mode, scores, misses })
    }
}
