//! The reports as tables.

use std::fmt::{self, Display, Formatter};

use comfy_table::{CellAlignment, Table, presets};

use super::bill::Headline;
use super::evaluation::{Report, SuiteReport};
use super::live_report::{Comparison, LiveReport, Outcome, Paired};
use super::score::Score;

fn table<const COLUMNS: usize>(header: [&str; COLUMNS], rows: impl Iterator<Item = [String; COLUMNS]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Text from a file must not steer the terminal.
fn plain(text: &str) -> String {
    text.replace(crate::text::steers, " ")
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.suites.iter().try_for_each(|suite| writeln!(f, "{suite}"))?;
        writeln!(f, "In brackets: 95% confidence intervals.")?;
        if self.suites.iter().flat_map(|suite| &suite.scores).any(|score| score.bill.is_some()) {
            let prices = if self.priced {
                format!("the prices of {}", self.llm)
            } else {
                format!("default prices (--price has none for {})", self.llm)
            };
            writeln!(f, "Bills are simulated at {prices}, as multiples of the bill with all tools.")?;
        }
        match (self.found, self.suites.iter().filter(|suite| suite.labelled > 0).count()) {
            (None, _) => write!(f, "No case says which tools it needs."),
            (Some(found), 1) => write!(f, "Needed tools found: {found}"),
            (Some(found), count) => write!(f, "Needed tools found: {found}, as the mean of {count} suites"),
        }
    }
}

impl Display for SuiteReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}: {} cases, of which {} need a tool", plain(&self.name), self.cases, self.labelled)?;
        if let Some(headline) = &self.default_mode {
            writeln!(f, "{headline}\n")?;
        }
        let header = ["", "found", "tools", "tokens", "saved", "reroutes", "ms p50/p99", "bill, cached", "uncached"];
        let row = |score: &Score| {
            [
                score.strategy.to_string(),
                or_dash(score.found),
                format!("{:.1}", score.tools),
                format!("{:.0}", score.tokens),
                format!("{:.1}%", score.saved_percent),
                or_dash(score.reroutes.map(|rate| format!("{:.1}%", rate.percent))),
                or_dash(score.milliseconds.map(|[median, worst]| format!("{median:.1}/{worst:.1}"))),
                or_dash(score.bill.map(|bill| format!("{:.2}", bill.cached))),
                or_dash(score.bill.map(|bill| format!("{:.2}", bill.uncached))),
            ]
        };
        writeln!(f, "{}", table(header, self.scores.iter().map(row)))?;
        for Score { strategy, chooser_failures, .. } in self.scores.iter().filter(|score| score.chooser_failures > 0) {
            writeln!(
                f,
                "\n {strategy}: the LLM fallback failed in {chooser_failures} cases, where the local ranking stood"
            )?;
        }
        if !self.misses.is_empty() {
            writeln!(f, "\n Worst misses:")?;
        }
        for miss in &self.misses {
            writeln!(f, " - {}: \"{}\"", plain(&miss.case), plain(&miss.request))?;
            writeln!(f, "   {} is number {}: {}", plain(&miss.tool), miss.rank, miss.reason)?;
            writeln!(f, "   first: {}", plain(&miss.instead.join("; ")))?;
        }
        Ok(())
    }
}

impl Display for Headline {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { conversations, bill, floor, hidden_calls, native_percent } = self;
        writeln!(f, " In the default mode, over {conversations} conversations with a simulated prompt cache:")?;
        writeln!(f, "   bill          {bill:.2} of the direct one")?;
        writeln!(f, "   floor         {floor:.2}, with just the tools that are called")?;
        writeln!(f, "   hidden calls  {hidden_calls:.1} in 100 answers")?;
        write!(f, "   native calls  {}", or_dash(native_percent.map(|percent| format!("{percent:.0}%"))))
    }
}

impl Display for LiveReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{} cases, answered by {}", self.cases, self.llm)?;
        let header = ["", "right", "and valid", "wrong tool", "no call", "failed", "bad arguments", "silent misses"];
        let answers = |outcome: &Outcome| {
            [
                outcome.route.to_string(),
                format!("{} = {}", outcome.right, or_dash(outcome.right_rate)),
                outcome.right_and_valid.to_string(),
                outcome.wrong_tool.to_string(),
                outcome.no_call.to_string(),
                outcome.failed.to_string(),
                outcome.argument_errors.to_string(),
                outcome.silent_misses.to_string(),
            ]
        };
        writeln!(f, "{}\n", table(header, self.routes.iter().map(answers)))?;
        let header = [
            "",
            "trimmed",
            "by note",
            "reroutes",
            "repairs",
            "refused",
            "tokens in",
            "cached",
            "out",
            "median seconds",
        ];
        let costs = |outcome: &Outcome| {
            [
                outcome.route.to_string(),
                outcome.trimmed.to_string(),
                outcome.by_note.to_string(),
                outcome.reroutes.to_string(),
                outcome.repairs.to_string(),
                outcome.fallbacks.to_string(),
                outcome.input_tokens.to_string(),
                outcome.cached_tokens.to_string(),
                outcome.output_tokens.to_string(),
                format!("{:.1}", outcome.median_seconds),
            ]
        };
        writeln!(f, "{}\n", table(header, self.routes.iter().map(costs)))?;
        if !self.pairs.is_empty() {
            let header = ["case by case", "against", "", "won", "lost", "points", ""];
            writeln!(f, "{}\n", table(header, self.pairs.iter().flat_map(Comparison::rows)))?;
        }
        write!(f, "In brackets: 95% confidence intervals.")?;
        for outcome in &self.routes {
            if let Some(error) = &outcome.first_error {
                write!(f, "\nThe first failure ({}): {}", outcome.route, plain(error))?;
            }
        }
        Ok(())
    }
}

impl Comparison {
    fn rows(&self) -> [[String; 7]; 2] {
        let row = |measure: &str, Paired { won, lost, gap, verdict }: &Paired| {
            let (route, against) = (self.route.to_string(), self.against.to_string());
            [
                route,
                against,
                measure.to_owned(),
                won.to_string(),
                lost.to_string(),
                or_dash(*gap),
                (*verdict).to_owned(),
            ]
        };
        [row("right", &self.right), row("and valid", &self.right_and_valid)]
    }
}
