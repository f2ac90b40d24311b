//! What `--verify` has found, in words and tables.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::sheet::Column::{Code, Figure, Text};
use super::sheet::{Table, count, counted, share};
use super::tools::SilentlyMissed;
use super::verified::{Findings, Measure, Verdict};
use crate::paired::MARGIN;

/// The answer to whether answers hold.
#[derive(Serialize)]
pub(super) struct Conclusion {
    /// The page's colour for it.
    tone: &'static str,
    words: &'static str,
    facts: Vec<String>,
}

impl Verdict {
    fn words(self) -> &'static str {
        match self {
            Self::Differs => "more than noise",
            Self::LessVaried => "less varied",
            Self::WithinNoise => "within noise",
            Self::TooFewToTell => "too few to tell",
        }
    }
}

impl Findings {
    /// It goes by the tools called, as other words for the same arguments are seldom worse ones.
    pub fn conclusion(&self, silent_misses: u64) -> Conclusion {
        let tools = self.measures.get(1);
        let verdict = tools.map_or(Verdict::TooFewToTell, |tools| tools.verdict);
        let skipped = self.skipped.values().fold(0, |sum, count| count.saturating_add(sum));
        let mut facts = vec![format!("{} compared, {} skipped", counted(self.compared, "request"), count(skipped))];
        if let Some(tools) = tools {
            facts
                .push(format!("trimmed answers call other tools than direct ones in {}", share(tools.trimmed_percent)));
            facts.push(format!("two direct answers differ so in {}", share(tools.noise_percent)));
        }
        facts.extend((silent_misses > 0).then(|| format!("{} silently missed", counted(silent_misses, "call"))));
        let (tone, words) = match verdict {
            Verdict::Differs => ("loss", verdict.words()),
            // A tool that the model wants only some of the time can be lost without a rise in differences.
            _ if silent_misses > 0 => ("", "tools silently missed"),
            Verdict::WithinNoise => ("gain", verdict.words()),
            Verdict::LessVaried | Verdict::TooFewToTell => ("", verdict.words()),
        };
        Conclusion { tone, words, facts }
    }

    pub fn measures(&self) -> Table {
        let row = |measure: &Measure| {
            let [ours, noise] = [measure.trimmed_percent, measure.noise_percent].map(share);
            [measure.measure.to_owned(), ours, noise, measure.gap.to_string(), measure.verdict.words().to_owned()]
        };
        let [ours, noise, gap] = ["trimmed from direct", "direct from direct", "points (95% interval)"].map(Figure);
        let note =
            format!("Within noise means by {MARGIN} points at most. A different answer need not be a worse one.");
        Table::new(
            "How often answers differ",
            [Text("in"), ours, noise, gap, Text("verdict")],
            self.measures.iter().map(row),
        )
        .noting(note)
    }

    pub fn skips(&self) -> Table {
        let rows =
            self.skipped.iter().map(|(skip, requests)| [skip.to_string(), count(*requests), skip.cause().into()]);
        Table::new("Requests that were not verified", [Code("reason"), Figure("requests"), Text("why")], rows)
    }
}

pub(super) fn silent_misses(tools: &[SilentlyMissed]) -> Table {
    let row = |tool: &SilentlyMissed| {
        let instead = tool.instead.clone().unwrap_or_else(|| "(no call)".to_owned());
        [tool.name.clone(), count(tool.missed), instead, tool.fix.flag(), tool.latest_request.clone()]
    };
    let columns = [Code("tool"), Figure("missed"), Code("taken instead"), Code("fix"), Code("latest request")];
    Table::new("Silently missed tools", columns, tools.iter().map(row)).noting(
        "With all its tools the model called these twice; without them it did not ask. With --learn, each is a lesson.",
    )
}

impl Display for Conclusion {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "difference from direct answers: {}", self.words)?;
        self.facts.iter().try_for_each(|fact| writeln!(f, "  {fact}"))
    }
}
