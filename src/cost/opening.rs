//! Chooses how a conversation opens, by what each way would cost over its life.
//!
//! Tools come first in a prompt. An opening that holds one conversation's picks is written to the cache
//! by every conversation, with the system prompt behind it; one that is the same for all is written once.

use serde::{Deserialize, Serialize};

use super::price::Price;

/// A typical request: the tokens that it adds and writes, and the tools that it needs beyond the first picks.
const GROWTH: f64 = 100.0;
pub(super) const OUTPUT: f64 = 40.0;
const LATE_TOOLS: f64 = 0.5;
/// For each request, in recorded runs of agents.
pub(super) const USUAL_REROUTES: f64 = 0.1;
/// Trimming saves much where it leaves less than this share of the direct cost.
const MUCH_SAVED: f64 = 0.7;
/// A cache miss buys few native calls, so it gets only this share of what the opening leaves of the premium.
const LATE_SHARE: f64 = 0.5;

/// From the one with the most native calls to the one with the fewest. The usage log stores these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Choice {
    Untouched,
    Everything,
    /// As many tools as the provider takes are declared, the same for every conversation, and other picks come at
    /// the end.
    Most,
    /// The first picks are declared.
    Picks,
    /// Only what every conversation gets is declared, and the picks come at the end.
    Bare,
}

impl Choice {
    fn is_whole(self) -> bool {
        matches!(self, Self::Untouched | Self::Everything)
    }
}

/// A conversation that is about to open, in tokens.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Situation {
    pub original: f64,
    pub simplified: f64,
    /// Our two tools, the list of names, and the tools that are always sent.
    pub bare: f64,
    /// What of that precedes all picks.
    pub head: f64,
    /// As `bare`, where as many tools are declared as the provider takes; `None` where that is no choice.
    pub most: Option<f64>,
    /// The picks and their companions.
    pub picks: f64,
    /// Those of them that are worth giving at the end.
    pub likely: f64,
    /// Those of them that are given only to spare a wait.
    pub guesses: f64,
    pub mean_tool: f64,
    pub system: f64,
    pub history: f64,
    /// How many requests it is likely to have.
    pub requests: f64,
    /// How often the model has to ask for a tool, for each request.
    pub reroutes: f64,
    /// What earlier conversations that started alike have left of their premiums.
    pub credit: f64,
    /// Other conversations start with the same tools and system prompt.
    pub shared: bool,
    /// The provider may have this conversation in its cache as the client wrote it.
    pub under_way: bool,
    /// Whether all the tools may be declared at once.
    pub fits: bool,
    /// Whether the picks can be given at the end instead.
    pub can_wait: bool,
    /// Tools that come later can be called natively all the same.
    pub late_is_native: bool,
}

/// What the user pays for beyond the least bill.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Policy {
    /// For native calls, as a share of the cheapest opening's cost.
    pub native_premium: f64,
    /// For each hidden call that is spared, as a multiple of what one of the client's own requests costs.
    pub wait_price: f64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Decision {
    pub choice: Choice,
    /// The tokens before the history.
    pub prefix: u64,
    /// What is left for declaring tools later.
    pub allowance: u64,
    /// What it adds to the credit, or takes from it.
    pub saved: f64,
}

impl Situation {
    fn prefix(&self, choice: Choice) -> f64 {
        self.system
            + match choice {
                Choice::Untouched => self.original,
                Choice::Everything => self.simplified,
                Choice::Most => self.most.unwrap_or(self.simplified),
                Choice::Picks => self.bare + self.picks,
                Choice::Bare => self.bare,
            }
    }

    /// Of the tools, by their tokens.
    fn share_omitted(&self, choice: Choice) -> f64 {
        (1.0 - (self.prefix(choice) - self.system - self.bare) / self.simplified).clamp(0.0, 1.0)
    }

    fn cost(&self, choice: Choice, price: &Price) -> f64 {
        let (prefix, requests) = (self.prefix(choice), self.requests);
        // What is added on the way is there for half of the requests.
        let later = (requests + 1.0) / 2.0;
        let price = if prefix + self.history + GROWTH * requests < price.minimum as f64 {
            price.without_cache()
        } else {
            *price
        };
        let held = |tokens: f64, requests: f64, hit: f64| {
            tokens * (hit * price.read + (1.0 - hit) * price.write + (requests - 1.0) * price.read)
        };
        let resumed = if choice == Choice::Untouched && self.under_way { 0.5 } else { 0.0 };
        let is_kept = self.shared && choice != Choice::Picks && prefix >= price.minimum as f64;
        let hit = if is_kept { 1.0 } else { resumed };
        let talk = held(self.history, requests, resumed)
            + held(GROWTH * requests, later, 0.0)
            + OUTPUT * requests * price.output;
        let late = held(LATE_TOOLS * requests * self.mean_tool, later, 0.0)
            + self.reroutes * requests * ((prefix + self.history) * price.read + OUTPUT * price.output);
        let recovery = match choice {
            Choice::Untouched | Choice::Everything => 0.0,
            Choice::Picks => late,
            Choice::Bare => late + held(self.likely, requests, 0.0),
            Choice::Most => (late + held(self.likely, requests, 0.0)) * self.share_omitted(choice),
        };
        let head = if choice == Choice::Picks && self.shared { self.head } else { 0.0 };
        held(head, requests, 1.0) + held(prefix - head, requests, hit) + talk + recovery
    }

    /// The opening with the most native calls that costs no more than the cheapest and what the policy adds to that,
    /// on average, and never more than the client's own request.
    pub fn decide(&self, price: &Price, policy: Policy) -> Decision {
        // It has the most native calls only where it holds most of the tools, and is no use where picks cost less.
        let is_most_of_use = self.most.is_some()
            && self.share_omitted(Choice::Most) < 0.5
            && self.cost(Choice::Most, price) < self.cost(Choice::Picks, price);
        let options = [
            (Choice::Untouched, self.under_way),
            (Choice::Everything, self.fits),
            (Choice::Most, is_most_of_use && self.shared && self.can_wait),
            (Choice::Picks, true),
            (Choice::Bare, self.shared && self.can_wait),
        ];
        let costs: Vec<_> = options
            .into_iter()
            .filter(|(_, open)| *open)
            .map(|(choice, _)| (choice, self.cost(choice, price)))
            .collect();
        let least = |costs: &mut dyn Iterator<Item = &(Choice, f64)>| costs.min_by(|a, b| a.1.total_cmp(&b.1)).copied();
        let cheapest = least(&mut costs.iter()).unwrap_or((Choice::Picks, 0.0));
        let trimmed = least(&mut costs.iter().filter(|(choice, _)| !choice.is_whole())).unwrap_or(cheapest).1;
        let (premium, credit) =
            if self.late_is_native { (0.0, 0.0) } else { (policy.native_premium, self.credit.max(0.0)) };
        let direct = self.cost(Choice::Untouched, price).max(cheapest.1);
        let guesses = self.guesses * price.held_for(self.requests);
        let lean = (trimmed - guesses).clamp(0.0, cheapest.1);
        // The history is left out of a wait's price here, or any long conversation would get hundreds of tools.
        let wait = policy.wait_price * self.original * price.read;
        let waits = self.reroutes.min(USUAL_REROUTES) * self.requests * wait;
        // Models choose better from few tools, so the cost of guesses does not count in favour of all of them, unless
        // it leaves little to save.
        let against_whole = if trimmed < MUCH_SAVED * direct { lean } else { trimmed };
        let worth = |choice: Choice| match choice.is_whole() {
            true => (against_whole + waits.max(premium * lean)).min(direct),
            false => (trimmed + premium * lean).min(direct),
        };
        let affordable = costs.iter().find(|(choice, cost)| *cost <= (worth(*choice) + credit).min(direct));
        let (choice, cost) = affordable.copied().unwrap_or(cheapest);
        let left = worth(choice) - cost;
        let (allowance, saved) = match choice {
            // A shared opening must stay as it is, so what it leaves is saved up for another conversation.
            Choice::Bare => (0.0, left.min(direct - credit)),
            Choice::Most => (0.0, left.min(0.0)),
            _ => (left.max(0.0) * LATE_SHARE, left.min(0.0)),
        };
        Decision { choice, prefix: self.prefix(choice) as u64, allowance: allowance as u64, saved }
    }
}

/// What it costs to write `tokens` to the cache again instead of reading them.
pub(crate) fn miss(tokens: u64, price: &Price) -> u64 {
    (tokens as f64 * (price.write - price.read)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_opening_follows_the_catalog_the_sharing_and_the_policy() {
        let large = Situation {
            original: 60_000.0,
            simplified: 40_000.0,
            bare: 1500.0,
            picks: 2500.0,
            likely: 500.0,
            mean_tool: 150.0,
            system: 2000.0,
            requests: 5.0,
            reroutes: 0.1,
            fits: true,
            can_wait: true,
            ..Situation::default()
        };
        let shared = Situation { shared: true, ..large };
        let small = Situation { original: 9000.0, simplified: 7000.0, ..shared };
        let one_liners = Situation {
            original: 8000.0,
            simplified: 7000.0,
            most: Some(4500.0),
            bare: 800.0,
            picks: 500.0,
            likely: 200.0,
            mean_tool: 35.0,
            system: 0.0,
            requests: 1.0,
            fits: false,
            ..shared
        };
        let policy = |native_premium, wait_price| Policy { native_premium, wait_price };
        let table = [
            ("nobody to share with", large, policy(0.0, 0.0), Choice::Picks),
            ("shared, the least bill", shared, policy(0.0, 0.0), Choice::Bare),
            ("shared, with a premium", shared, policy(2.0, 0.0), Choice::Picks),
            ("calls are native anyway", Situation { late_is_native: true, ..shared }, policy(2.0, 0.0), Choice::Bare),
            ("waits are dear", shared, policy(0.0, 10.0), Choice::Everything),
            ("but not too many tools", Situation { fits: false, ..shared }, policy(0.0, 10.0), Choice::Bare),
            ("a small catalog", small, policy(0.6, 1.0), Choice::Everything),
            ("too many tools of a line each", one_liners, policy(0.0, 0.0), Choice::Most),
        ];
        let price = Price { read: 0.1, write: 1.25, ..Price::default() };
        for (name, situation, policy, choice) in table {
            assert_eq!(situation.decide(&price, policy).choice, choice, "{name}");
            assert!(situation.cost(choice, &price) <= situation.cost(Choice::Untouched, &price), "{name}");
        }
    }
}
