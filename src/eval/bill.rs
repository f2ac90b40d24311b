//! Plays whole conversations through the engine, against the simulated provider.

use indicatif::ProgressBar;
use serde::Serialize;

use super::cases::{Case, Suite};
use super::strategy::{Runner, Strategy};
use super::transcript::{Transcript, plausible_call};
use crate::catalog::Catalog;
use crate::conversation::{Message, Role};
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

impl Runner<'_> {
    /// The LLM's choices are in its cache by now, so `chooser_cost` is added for each turn.
    pub async fn bill(
        &self,
        suite: &Suite,
        conversations: &[&Case],
        chooser_cost: f64,
        bar: &ProgressBar,
    ) -> Result<Option<Bill>> {
        if conversations.is_empty() {
            return Ok(None);
        }
        let turns = conversations.iter().flat_map(|case| &case.messages).filter(|message| message.role == Role::User);
        let mut costs = [chooser_cost * turns.count() as f64; 2];
        let blanks = Transcript::blanks(&self.simulator.provider, suite);
        for (cost, caches) in costs.iter_mut().zip([true, false]) {
            // What the engine has found out about a cache, it keeps for each provider's address.
            let provider = self.simulator.provider_at(if caches { "cached" } else { "uncached" })?;
            self.simulator.account().cache = caches.then(Default::default);
            self.simulator.account().cost = 0.0;
            for case in conversations {
                self.play(&provider, blanks[case.catalog].clone(), case, &suite.catalogs[case.catalog]).await?;
                bar.inc(1);
            }
            *cost += self.simulator.account().cost;
        }
        Ok(Some(Bill { cached: costs[0], uncached: costs[1] }))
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

    async fn play(
        &self,
        provider: &Provider,
        mut transcript: Transcript,
        case: &Case,
        catalog: &Catalog,
    ) -> Result<()> {
        let mode = if self.strategy == Strategy::AllTools { Mode::Off } else { Mode::Auto };
        for message in case.messages.iter().chain([&last_answer(case, catalog)]) {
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

fn last_answer(case: &Case, catalog: &Catalog) -> Message {
    let calls = case.expected.iter().filter_map(|name| catalog.get(name)).map(plausible_call).collect();
    Message { calls, ..Message::assistant("Done.") }
}
