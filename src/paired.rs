//! The difference between two rates that were measured on the same cases, with its 95% confidence interval.

use std::fmt;

use serde::Serialize;

/// The normal distribution holds 95% within so many standard deviations.
pub(crate) const Z: f64 = 1.96;
/// No count of pairs can show that two rates are equal, only that they lie within some points of each other.
pub(crate) const MARGIN: f64 = 5.0;

/// Only the pairs that disagree tell the two rates apart.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Pairs {
    pub pairs: u64,
    pub only_first: u64,
    pub only_second: u64,
}

/// The first rate less the second, in percentage points.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Gap {
    pub points: f64,
    pub low: f64,
    pub high: f64,
}

impl FromIterator<(bool, bool)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (bool, bool)>>(outcomes: I) -> Self {
        let mut pairs = Self::default();
        outcomes.into_iter().for_each(|(first, second)| pairs.add(first, second));
        pairs
    }
}

impl Pairs {
    pub fn add(&mut self, first: bool, second: bool) {
        self.pairs += 1;
        self.only_first += u64::from(first && !second);
        self.only_second += u64::from(second && !first);
    }

    /// Bonett and Price's interval, which also holds for few pairs and where none disagrees.
    pub fn gap(self) -> Option<Gap> {
        let count = self.pairs as f64 + 2.0;
        let [first, second] = [self.only_first, self.only_second].map(|only| (only as f64 + 1.0) / count);
        let reach = Z * ((first + second - (first - second).powi(2)) / count).sqrt();
        // Adding zero turns -0 into 0.
        let points = |share: f64| (1000.0 * share.clamp(-1.0, 1.0)).round() / 10.0 + 0.0;
        (self.pairs > 0).then(|| Gap {
            points: points((self.only_first as f64 - self.only_second as f64) / self.pairs as f64),
            low: points(first - second - reach),
            high: points(first - second + reach),
        })
    }

    /// Whether the first rate is higher beyond chance.
    pub fn shows_a_rise(self) -> bool {
        /// Five disagreements all fall one way by chance once in sixteen times.
        const FEWEST: u64 = 6;
        self.only_first >= FEWEST && self.gap().is_some_and(|gap| gap.low > 0.0)
    }

    /// Whether the first rate is higher by [`MARGIN`] at most.
    pub fn rules_out_a_rise(self) -> bool {
        self.gap().is_some_and(|gap| gap.high <= MARGIN)
    }

    pub fn reversed(self) -> Self {
        Self { only_first: self.only_second, only_second: self.only_first, ..self }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:+.1} ({:+.1} to {:+.1})", self.points, self.low, self.high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rise_needs_enough_pairs_that_disagree_one_way() {
        let cases = [
            ((100, 0, 0), "+0.0 (-2.7 to +2.7)", false),
            ((5, 5, 0), "+100.0 (+19.6 to +100.0)", false),
            ((6, 6, 0), "+100.0 (+29.2 to +100.0)", true),
            ((100, 20, 5), "+15.0 (+5.1 to +24.3)", true),
            ((100, 20, 15), "+5.0 (-6.7 to +16.6)", false),
            ((100, 5, 20), "-15.0 (-24.3 to -5.1)", false),
        ];
        for ((pairs, only_first, only_second), gap, is_rise) in cases {
            let pairs = Pairs { pairs, only_first, only_second };
            assert_eq!((&*pairs.gap().unwrap().to_string(), pairs.shows_a_rise()), (gap, is_rise));
        }
        assert!(Pairs::default().gap().is_none());
    }

    #[test]
    fn the_interval_holds_the_true_difference_in_about_95_of_100_trials() {
        let mut random = fastrand::Rng::with_seed(18);
        for (count, first, second) in [(30, 0.1, 0.1), (60, 0.2, 0.05), (400, 0.3, 0.3)] {
            let mut holds = || {
                let draws = (0..count).map(|_| random.f64());
                let gap = draws.map(|draw| (draw < first, draw > 1.0 - second)).collect::<Pairs>().gap().unwrap();
                (gap.low..=gap.high).contains(&(100.0 * (first - second)))
            };
            let held = (0..1000).filter(|_| holds()).count();
            assert!((930..=985).contains(&held), "{held} of 1000 with {count} pairs");
        }
    }
}
