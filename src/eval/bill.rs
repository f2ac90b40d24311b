//! Plays whole conversations through the engine, against the simulated provider.

use std::collections::HashSet;

use indicatif::ProgressBar;
use serde::Serialize;

use super::cases::{Case, Suite};
use super::rate::rounded;
use super::simulator::Tally;
use super::strategy::{Runner, Strategy};
use super::transcript::{Transcript, plausible_call};
use crate::catalog::Catalog;
use crate::conversation::{Message, Role, called};
use crate::error::Result;
use crate::mode::Mode;
use crate::provider::Provider;
use crate::turn::{self, Inbound, Options};
use crate::wire::{Block, Draft};

/// As multiples of the bill with all tools, once the strategies are compared.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Bill {
    pub cached: f64,
    pub uncached: f64,
}

/// What users get of the default mode, with a prompt cache.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Headline {
    pub conversations: usize,
    /// As a multiple of the bill with all tools.
    pub bill: f64,
    /// The same for a client that sends each conversation just the tools that it will call.
    pub floor: f64,
    /// For each hundred answers.
    pub hidden_calls: f64,
    /// Of the calls to the client's tools; `None` where there was none.
    pub native_percent: Option<f64>,
}

impl Headline {
    pub fn new(conversations: usize, ours: Tally, direct: Tally, floor: Tally) -> Self {
        let calls = ours.native_calls + ours.wrapped_calls;
        let hidden = ours.requests.saturating_sub(direct.requests);
        Self {
            conversations,
            bill: rounded(ours.cost / direct.cost),
            floor: rounded(floor.cost / direct.cost),
            hidden_calls: rounded(100.0 * hidden as f64 / direct.requests.max(1) as f64),
            native_percent: (calls > 0).then(|| rounded(100.0 * ours.native_calls as f64 / calls as f64)),
        }
    }
}

impl Runner<'_> {
    /// The bill, and the tally of its cached part. The LLM's choices are in its cache by now, so `chooser_cost` is
    /// added for each turn.
    pub async fn bill(
        &self,
        suite: &Suite,
        conversations: &[&Case],
        chooser_cost: f64,
        bar: &ProgressBar,
    ) -> Result<(Bill, Tally)> {
        let turns = conversations.iter().flat_map(|case| &case.messages).filter(|message| message.role == Role::User);
        let chooser_cost = chooser_cost * turns.count() as f64;
        let blanks = Transcript::blanks(&self.simulator.provider, suite);
        let mut tallies = [Tally::default(); 2];
        for (tally, caches) in tallies.iter_mut().zip([true, false]) {
            let provider = self.simulator.afresh(caches)?;
            for case in conversations {
                self.play(&provider, blanks[case.catalog].clone(), &script(case, &suite.catalogs[case.catalog]))
                    .await?;
                bar.inc(1);
            }
            *tally = self.simulator.account().tally;
            tally.cost += chooser_cost;
        }
        let [cached, uncached] = tallies;
        Ok((Bill { cached: cached.cost, uncached: uncached.cost }, cached))
    }

    /// Plays each conversation with just the tools that it calls, and a cache.
    pub async fn floor(&self, suite: &Suite, conversations: &[&Case]) -> Result<Tally> {
        let provider = self.simulator.afresh(true)?;
        for case in conversations {
            let catalog = &suite.catalogs[case.catalog];
            let script = script(case, catalog);
            let needed: HashSet<&str> = called(&script.messages).collect();
            let tools = catalog.tools().filter(|tool| needed.contains(tool.name()));
            self.play(&provider, Transcript::blank(&self.simulator.provider, tools), &script).await?;
        }
        Ok(self.simulator.account().tally)
    }

    /// Shows the engine each case with the calls that it needs.
    pub async fn teach(&self, traffic: &Suite, bar: &ProgressBar) -> Result<()> {
        let blanks = Transcript::blanks(&self.simulator.provider, traffic);
        for case in &traffic.cases {
            if !case.expected.is_empty() {
                let answer = last_answer(case, &traffic.catalogs[case.catalog]);
                self.ask(
                    &self.simulator.provider,
                    &blanks[case.catalog].holding(&case.messages),
                    Mode::PerTurn,
                    answer,
                )
                .await?;
                self.engine.settle().await;
            }
            bar.inc(1);
        }
        Ok(())
    }

    async fn play(&self, provider: &Provider, mut transcript: Transcript, script: &Script<'_>) -> Result<()> {
        let Script { messages, catalog } = script;
        let mode = if self.strategy == Strategy::AllTools { Mode::Off } else { Mode::Auto };
        for message in messages {
            // A tool that has since left the catalog cannot be called again.
            if message.role == Role::Assistant && message.calls.iter().all(|call| catalog.get(&call.name).is_some()) {
                transcript.close_calls();
                let blocks = self.ask(provider, &transcript.draft, mode, message.clone()).await?;
                transcript.add_answer(&blocks);
            } else {
                transcript.add(message);
            }
        }
        Ok(())
    }

    async fn ask(&self, provider: &Provider, draft: &Draft, mode: Mode, answer: Message) -> Result<Vec<Block>> {
        self.simulator.account().answer = Some(answer);
        let options = Options { mode: Some(mode), ..Options::default() };
        let outbound = turn::answer(&self.engine, Inbound::drafted(provider, draft, options)).await;
        Ok(outbound.read(provider).await?.0.blocks)
    }
}

/// A conversation to its end.
struct Script<'a> {
    messages: Vec<Message>,
    catalog: &'a Catalog,
}

fn script<'a>(case: &Case, catalog: &'a Catalog) -> Script<'a> {
    let mut sequel = case.sequel.clone();
    if sequel.is_empty() {
        sequel.push(last_answer(case, catalog));
    }
    // A usage log names the calls of an answer, and keeps no arguments.
    for call in sequel.iter_mut().flat_map(|message| &mut message.calls).filter(|call| call.arguments.is_empty()) {
        call.arguments = catalog.get(&call.name).map(|tool| plausible_call(tool).arguments).unwrap_or_default();
    }
    Script { messages: [case.messages.clone(), sequel].concat(), catalog }
}

fn last_answer(case: &Case, catalog: &Catalog) -> Message {
    let calls = case.expected.iter().filter_map(|name| catalog.get(name)).map(plausible_call).collect();
    Message { calls, ..Message::assistant("Done.") }
}
