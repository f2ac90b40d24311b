//! Chooses how a conversation opens, by what each way would cost over its life.
//!
//! Tools come first in a prompt. An opening that holds one conversation's picks is written to the cache
//! by every conversation, with the system prompt behind it; one that is the same for all is written once.

use super::prices::Price;

/// A typical request: the tokens that it adds and writes, and the tools that it needs beyond the first picks.
const GROWTH: f64 = 100.0;
const OUTPUT: f64 = 40.0;
const LATE_TOOLS: f64 = 0.5;
/// The first picks that are likely enough to be given at the end of a bare opening.
const LIKELY_PICKS: f64 = 3.0;
/// A cache miss buys few native calls, so it gets only this share of what the opening leaves of the premium.
const LATE_SHARE: f64 = 0.5;

/// From the one with the most native calls to the one with the fewest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Choice {
    Untouched,
    Everything,
    /// The first picks are declared.
    Picks,
    /// Only what every conversation gets is declared, and the picks come at the end.
    Bare,
}

/// A conversation that is about to open, in tokens.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Situation {
    pub original: f64,
    pub simplified: f64,
    /// Our two tools, the list of names, and the tools that are always sent.
    pub bare: f64,
    pub picks: f64,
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
                Choice::Picks => self.bare + self.picks,
                Choice::Bare => self.bare,
            }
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
            Choice::Bare => late + held(LIKELY_PICKS * self.mean_tool, requests, 0.0),
        };
        held(prefix, requests, hit) + talk + recovery
    }

    /// The opening with the most native calls that costs at most `premium` more than the cheapest, as a
    /// share of that and on average, and never more than the client's own request.
    pub fn decide(&self, price: &Price, premium: f64) -> Decision {
        let options = [
            (Choice::Untouched, self.under_way),
            (Choice::Everything, self.fits),
            (Choice::Picks, true),
            (Choice::Bare, self.shared && self.can_wait),
        ];
        let costs: Vec<_> = options
            .into_iter()
            .filter(|(_, open)| *open)
            .map(|(choice, _)| (choice, self.cost(choice, price)))
            .collect();
        let cheapest = costs.iter().map(|(_, cost)| *cost).fold(f64::MAX, f64::min);
        let (premium, credit) = if self.late_is_native { (0.0, 0.0) } else { (premium, self.credit.max(0.0)) };
        let direct = self.cost(Choice::Untouched, price).max(cheapest);
        let own = (cheapest * (1.0 + premium)).min(direct);
        let affordable = costs.into_iter().find(|(_, cost)| *cost <= (own + credit).min(direct));
        let (choice, cost) = affordable.unwrap_or((Choice::Picks, cheapest));
        let left = own - cost;
        let (allowance, saved) = match choice {
            // A shared opening must stay as it is, so what it leaves is saved up for another conversation.
            Choice::Bare => (0.0, left.min(direct - credit)),
            _ => (left.max(0.0) * LATE_SHARE, left.min(0.0)),
        };
        Decision { choice, prefix: self.prefix(choice) as u64, allowance: allowance as u64, saved }
    }
}

/// What it costs to write `tokens` to the cache again instead of reading them.
pub(crate) fn miss(tokens: u64, price: &Price) -> u64 {
    (tokens as f64 * (price.write - price.read)) as u64
}
