//! What `--verify` has found: whether answers differ from direct ones by more than those do from each other.
//!
//! Call the trimmed answer T, the direct one D and the control C. The figure is how often T differs from C, less how
//! often D does. Where T equals D the two cancel, whatever C is, which is why C is then not asked for.

use std::collections::BTreeMap;

use serde::Serialize;

use super::percent;
use crate::paired::{Gap, Pairs};
use crate::usage::{Difference, Skip, Verification};

/// The coarsest first. Each counts the differences of those before it too.
const MEASURES: [(Difference, &str); 3] = [
    (Difference::CallOrNone, "a call or none"),
    (Difference::Tools, "tools called"),
    (Difference::Arguments, "tools and arguments"),
];

#[derive(Default)]
pub(super) struct Verified {
    compared: u64,
    skipped: BTreeMap<Skip, u64>,
    /// One for each of [`MEASURES`].
    tallies: [Tally; 3],
    pub silent_misses: BTreeMap<String, SilentMiss>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// T differs from D.
    differing: u64,
    /// Whether T differs from C, and whether D does.
    pairs: Pairs,
    /// T differs from D, and C was never had. Leaving these out would flatter the result.
    unsettled: u64,
}

#[derive(Clone, Default)]
pub(super) struct SilentMiss {
    pub count: u64,
    /// How often each tool was called in its place. The empty name stands for no call.
    pub instead: BTreeMap<String, u64>,
    pub latest_request: String,
}

#[derive(Serialize)]
pub(super) struct Findings {
    pub compared: u64,
    pub skipped: BTreeMap<Skip, u64>,
    pub measures: Vec<Measure>,
}

#[derive(Serialize)]
pub(super) struct Measure {
    pub measure: &'static str,
    /// In percent: the trimmed answers that differ from a direct one, and the direct ones that differ from another.
    pub trimmed_percent: f64,
    pub noise_percent: f64,
    #[serde(flatten)]
    pub gap: Gap,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Verdict {
    Differs,
    /// Trimmed answers agree with direct ones more than those do with each other, as where a rarer tool is omitted.
    LessVaried,
    WithinNoise,
    TooFewToTell,
}

impl Tally {
    fn verdict(self) -> Verdict {
        let Self { pairs, unsettled, .. } = self;
        let at_worst = Pairs { pairs: pairs.pairs + unsettled, only_first: pairs.only_first + unsettled, ..pairs };
        if pairs.shows_a_rise() {
            Verdict::Differs
        } else if at_worst.reversed().shows_a_rise() {
            Verdict::LessVaried
        } else if at_worst.rules_out_a_rise() {
            Verdict::WithinNoise
        } else {
            Verdict::TooFewToTell
        }
    }
}

impl Verified {
    pub fn add(&mut self, request: &str, verification: &Verification) {
        let Some(direct) = verification.direct.as_ref().filter(|_| verification.skipped.is_none()) else {
            *self.skipped.entry(verification.skipped.unwrap_or(Skip::Other)).or_default() += 1;
            for (tally, (least, _)) in self.tallies.iter_mut().zip(MEASURES) {
                tally.unsettled += u64::from(verification.direct.as_ref().is_some_and(|it| it.difference >= least));
            }
            return;
        };
        self.compared += 1;
        let from_control = verification.control.as_ref().map_or(Difference::None, |control| control.difference);
        for (tally, (least, _)) in self.tallies.iter_mut().zip(MEASURES) {
            tally.differing += u64::from(direct.difference >= least);
            tally.pairs.add(from_control >= least, verification.noise >= least);
        }
        let mut instead: Vec<&str> =
            verification.trimmed.iter().filter(|tool| !direct.called.contains(tool)).map(String::as_str).collect();
        instead.extend(instead.is_empty().then_some(""));
        for tool in &verification.silently_missed {
            let miss = self.silent_misses.entry(tool.clone()).or_default();
            miss.count += 1;
            request.clone_into(&mut miss.latest_request);
            instead.iter().for_each(|other| *miss.instead.entry((*other).to_owned()).or_default() += 1);
        }
    }

    /// `None` where no request was chosen for verification.
    pub fn findings(&self) -> Option<Findings> {
        let measure = |(tally, (_, measure)): (&Tally, (Difference, &'static str))| {
            let Tally { differing, pairs, .. } = *tally;
            let noise = (differing + pairs.only_second).saturating_sub(pairs.only_first).min(self.compared);
            let [trimmed_percent, noise_percent] =
                [differing, noise].map(|count| percent(count as f64, self.compared as f64));
            Some(Measure { measure, trimmed_percent, noise_percent, gap: pairs.gap()?, verdict: tally.verdict() })
        };
        let measures = self.tallies.iter().zip(MEASURES).filter_map(measure).collect();
        let findings = Findings { compared: self.compared, skipped: self.skipped.clone(), measures };
        (self.compared > 0 || !self.skipped.is_empty()).then_some(findings)
    }
}
