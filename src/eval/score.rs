//! What one strategy would send for each case, in `per-turn` mode.

use std::time::Instant;

use indicatif::ProgressBar;
use serde::Serialize;

use super::bill::Bill;
use super::cases::{Case, Suite};
use super::rate::{Rate, rounded};
use super::strategy::{Runner, Strategy};
use super::transcript::Transcript;
use crate::conversation::{Message, called};
use crate::error::Result;
use crate::mode::Mode;
use crate::turn::{self, Inbound, Options};
use crate::usage::Record;
use crate::wire::Draft;

#[derive(Serialize)]
pub(super) struct Score {
    pub strategy: Strategy,
    /// Of the cases that need a tool, those that are sent all that they need.
    pub found: Option<Rate>,
    /// Of all the cases, those in which the model would have to ask for a tool.
    pub reroutes: Option<Rate>,
    /// In a request, besides those that its conversation has called.
    pub tools: f64,
    /// Of the tools and our additions in a request, and of the LLM that chose them.
    pub tokens: f64,
    pub chooser_tokens: f64,
    /// What those cost, in the priced model's uncached input tokens.
    #[serde(skip)]
    pub chooser_cost: f64,
    /// The cases in which that LLM was to choose, and gave an error or took too long.
    pub chooser_failures: usize,
    pub saved_percent: f64,
    /// The gateway's own time for a request: the median, and the 99th percentile.
    pub milliseconds: Option<[f64; 2]>,
    pub bill: Option<Bill>,
}

/// A case, and the tools that it needs and is not sent.
pub(super) type Missed<'a> = (&'a Case, Vec<&'a str>);

impl Runner<'_> {
    pub async fn score<'a>(&self, suite: &'a Suite, bar: &ProgressBar) -> Result<(Score, Vec<Missed<'a>>)> {
        let blanks = Transcript::blanks(&self.simulator.provider, suite);
        let (mut is_indexed, mut times, mut missed) = (vec![false; blanks.len()], Vec::new(), Vec::new());
        let (mut tools, mut tokens, mut all_tokens, mut chooser_tokens) = (0, 0, 0, 0);
        let (prices, mut chooser_cost, mut chooser_failures) = (&self.engine.settings.prices, 0.0, 0);
        let price = prices.of(&self.simulator.provider.model);
        for case in &suite.cases {
            // A catalog is indexed once, which is no part of a request's time.
            if !std::mem::replace(&mut is_indexed[case.catalog], true) {
                self.preview(&blanks[case.catalog].holding(&[Message::user("")])).await?;
            }
            let (record, milliseconds) = self.preview(&blanks[case.catalog].holding(&case.messages)).await?;
            let trims = self.strategy != Strategy::AllTools;
            let picked = |name: &str| record.picks.iter().any(|pick| pick.tool == name);
            let is_sent = |name: &str| !trims || record.tools.after == record.tools.before || picked(name);
            let lacking: Vec<&str> = case.expected.iter().map(String::as_str).filter(|name| !is_sent(name)).collect();
            missed.extend((!lacking.is_empty()).then_some((case, lacking)));
            let is_new = |name: &&str| !called(&case.messages).any(|earlier| earlier == *name);
            let names = suite.catalogs[case.catalog].tools().map(|tool| tool.name());
            tools += names.filter(|name| is_sent(name)).filter(is_new).count();
            tokens += if trims { record.tokens.after } else { record.tokens.before };
            all_tokens += record.tokens.before;
            if let Some((model, usage)) = &record.chooser {
                chooser_tokens += (usage.input + usage.output) as usize;
                chooser_cost += prices.beside(&price, model, usage);
            }
            chooser_failures += usize::from(record.chooser_failed);
            times.extend(trims.then_some(milliseconds));
            bar.inc(1);
        }
        times.sort_by(f64::total_cmp);
        let labelled = suite.cases.iter().filter(|case| !case.expected.is_empty()).count();
        let mean = |total: usize| rounded(total as f64 / suite.cases.len().max(1) as f64);
        let score = Score {
            strategy: self.strategy,
            found: Rate::new(labelled - missed.len(), labelled),
            reroutes: Rate::new(missed.len(), suite.cases.len()),
            tools: mean(tools),
            tokens: mean(tokens + chooser_tokens),
            chooser_tokens: mean(chooser_tokens),
            chooser_cost: chooser_cost / suite.cases.len().max(1) as f64,
            chooser_failures,
            saved_percent: rounded(100.0 - 100.0 * (tokens + chooser_tokens) as f64 / all_tokens.max(1) as f64),
            milliseconds: (!times.is_empty()).then(|| [50, 99].map(|rank| rounded(times[times.len() * rank / 100]))),
            bill: None,
        };
        Ok((score, missed))
    }

    async fn preview(&self, draft: &Draft) -> Result<(Record, f64)> {
        let options = Options { mode: Some(Mode::PerTurn), ..Options::default() };
        let (inbound, start) = (Inbound::drafted(&self.simulator.provider, draft, options), Instant::now());
        let (_, record) = turn::preview(&self.engine, inbound).await?;
        Ok((record, 1000.0 * start.elapsed().as_secs_f64()))
    }
}

pub(super) fn compare_bills(scores: &mut [Score]) {
    let Some(direct) = scores.iter().find(|score| score.strategy == Strategy::AllTools).and_then(|score| score.bill)
    else {
        return;
    };
    for bill in scores.iter_mut().filter_map(|score| score.bill.as_mut()) {
        *bill =
            Bill { cached: rounded(bill.cached / direct.cached), uncached: rounded(bill.uncached / direct.uncached) };
    }
}
