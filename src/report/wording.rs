//! A report in words and tables, which the terminal and the page share.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use jiff::Timestamp;
use serde::Serialize;

use super::percent;
use super::sheet::Column::{Code, Figure, Text};
use super::sheet::{Table, amount, count, counted, duration, plain, share};
use super::summary::Report;
use super::tools::{Fix, Missed, ServerUse, ToolUse};
use super::totals::{Savings, Totals};
use super::verified::Findings;
use super::verified_wording::{Conclusion, silent_misses};
use crate::untrimmed::Untrimmed;

const TERMINAL_ROWS: usize = 10;

pub(super) const METHOD: &str = "\
Costs are in uncached input tokens: cache reads, cache writes and output count by their price.
Every saving is an estimate, as only one of the two requests was sent; ~ marks the one that was not.";

/// What one mode did.
#[derive(Serialize)]
pub(super) struct Headline {
    mode: String,
    verb: &'static str,
    share: String,
    is_loss: bool,
    facts: Vec<String>,
}

impl Headline {
    pub fn new((mode, totals): (&String, &Totals)) -> Self {
        let (is_shadow, is_loss) = (mode == "shadow", totals.saved_percent < 0.0);
        let verb = match (is_shadow, is_loss) {
            (true, false) => "auto would have saved",
            (true, true) => "auto would have lost",
            (false, false) => "saved",
            (false, true) => "lost",
        };
        let [direct, sieved] = costs(mode, totals);
        let money = totals
            .saved_money
            .map(|money| format!(", {:.2} {} in money", money.abs(), if money < 0.0 { "lost" } else { "saved" }))
            .unwrap_or_default();
        let hidden = [
            (totals.reroutes, "reroute"),
            (totals.repairs, "repair"),
            (totals.fallbacks, "fallback call"),
            (totals.chooser_calls, "chooser call"),
        ];
        let hidden = hidden.iter().filter(|(calls, noun)| *calls > 0 || *noun == "reroute");
        let hidden: Vec<String> = hidden.map(|(calls, noun)| counted(*calls, noun)).collect();
        let mut facts = vec![
            format!("cost of {}: {direct} → {sieved}{money}", counted(totals.requests, "request")),
            format!("tool tokens: {} → {}", count(totals.tool_tokens_before), count(totals.tool_tokens_after)),
            format!("{}: {} of that cost", hidden.join(", "), amount(totals.hidden_cost)),
        ];
        if totals.waiting_requests > 0 {
            let part = share(percent(totals.hidden_milliseconds, totals.milliseconds));
            let (time, requests) = (duration(totals.hidden_milliseconds), counted(totals.waiting_requests, "request"));
            facts.push(format!("{requests} waited {time} for hidden calls, {part} of the time of all"));
        }
        if totals.verifying_calls > 0 {
            let calls = counted(totals.verifying_calls, "call");
            let (cost, without) = (amount(totals.verifying_cost), amount(totals.sieved - totals.verifying_cost));
            facts.push(format!("{calls} for --verify: {cost} of that cost, which is {without} without them"));
        }
        if totals.knows_floor {
            facts.push(format!("floor: ~{}, with just the tools that are called", amount(totals.floor)));
        }
        if totals.losing_requests > 0 {
            facts.push(format!(
                "{} cost more, by {} in all",
                counted(totals.losing_requests, "request"),
                amount(totals.lost)
            ));
        }
        if totals.unreported > 0 {
            facts
                .push(format!("no usage reported for {}: both costs estimated", counted(totals.unreported, "request")));
        }
        Self { mode: plain(mode), verb, share: share(totals.saved_percent.abs()), is_loss, facts }
    }
}

impl Display for Headline {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}: {} ~{} of the bill, after caching", self.mode, self.verb, self.share)?;
        self.facts.iter().try_for_each(|fact| writeln!(f, "  {fact}"))
    }
}

/// Without toolsieve and with it.
fn costs(mode: &str, totals: &Totals) -> [String; 2] {
    let marked =
        |cost, is_sent: bool| format!("{}{}", if is_sent && totals.unreported == 0 { "" } else { "~" }, amount(cost));
    [marked(totals.direct, mode == "shadow"), marked(totals.sieved, mode != "shadow")]
}

pub(super) fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

impl Report {
    /// What the report covers.
    pub(super) fn scope(&self) -> String {
        let priced: u64 = self.modes.values().map(|totals| totals.requests).sum();
        let mut scope = counted(self.requests, "request");
        if let Some((from, until)) = self.from.zip(self.until) {
            scope += &format!(" from {} to {} UTC", minute(from), minute(until));
        }
        let remarks = [
            (self.failed > 0).then(|| format!("{} failed", count(self.failed))),
            (self.requests > priced).then(|| format!("{} could not be priced", count(self.requests - priced))),
            (self.skipped_lines > 0)
                .then(|| format!("{} of the log could not be read", counted(self.skipped_lines as u64, "line"))),
        ];
        [scope].into_iter().chain(remarks.into_iter().flatten()).collect::<Vec<_>>().join("; ")
    }

    pub(super) fn by_model(&self) -> Table {
        let mut rows: Vec<_> =
            self.models.iter().flat_map(|(model, modes)| modes.iter().map(move |mode| (model, mode))).collect();
        rows.sort_by(|(_, (_, a)), (_, (_, b))| b.direct.total_cmp(&a.direct));
        let row = |(model, (mode, totals)): (&String, (&String, &Totals))| {
            let ([direct, sieved], requests) = (costs(mode, totals), count(totals.requests));
            let hits = share(percent(totals.cached_tokens as f64, totals.input_tokens as f64));
            [model.clone(), mode.clone(), requests, hits, direct, sieved, share(totals.saved_percent)]
        };
        let [requests, hits, direct, sieved, saved] =
            ["requests", "cache hits", "direct", "with toolsieve", "saved"].map(Figure);
        let columns = [Code("model"), Text("mode"), requests, hits, direct, sieved, saved];
        Table::new("By model", columns, rows.into_iter().map(row))
    }

    /// The latest first.
    fn over_time(&self) -> Table {
        let periods = self.timeline.periods.iter().rev().filter(|period| period.requests > 0);
        let rows = periods.map(|period| {
            let saved = share(percent(period.saved + period.would_save, period.direct));
            [minute(period.start), count(period.requests), amount(period.saved), amount(period.would_save), saved]
        });
        let columns = [Text("from (UTC)"), Figure("requests"), Figure("saved"), Figure("in shadow"), Figure("share")];
        Table::new("Over time", columns, rows)
    }

    pub(super) fn conclusion(&self) -> Option<Conclusion> {
        let silent_misses = self.silently_missed.iter().map(|tool| tool.missed).sum();
        self.verification.as_ref().map(|findings| findings.conclusion(silent_misses))
    }

    pub(super) fn verified(&self) -> [Table; 2] {
        [self.verification.as_ref().map(Findings::measures).unwrap_or_default(), silent_misses(&self.silently_missed)]
    }

    pub(super) fn most_missed(&self) -> [Table; 2] {
        let pin = |tool: &Missed| {
            [tool.name.clone(), count(tool.missed), count(tool.calls), tool.fix.flag(), count(tool.fix.pin_tokens)]
        };
        let keyword = |(tool, fix): (&String, &Fix)| {
            let keyword = fix.keyword.as_ref()?;
            let example = keyword.example.split_whitespace().collect::<Vec<_>>().join(" ");
            Some([tool.clone(), keyword.word.clone(), format!("{} of {}", keyword.fixes, keyword.of), example])
        };
        let silent = self.silently_missed.iter().map(|tool| (&tool.name, &tool.fix));
        let mut listed = HashSet::new();
        let fixes = silent.chain(self.missed.iter().map(|tool| (&tool.name, &tool.fix)));
        let keywords = Table::new(
            "Keywords that would fix misses",
            [Code("tool"), Code("keyword"), Figure("fixes"), Text("as in")],
            fixes.filter(|(tool, _)| listed.insert(*tool)).filter_map(keyword),
        );
        let hint = if keywords.rows.is_empty() { " With --log-prompts, keywords are suggested too." } else { "" };
        let columns = [Code("tool"), Figure("missed"), Figure("calls"), Code("fix"), Figure("tokens")];
        [
            Table::new("Most missed tools", columns, self.missed.iter().map(pin))
                .noting(format!("A pin adds the tool's tokens to every request.{hint}")),
            keywords.noting("A keyword in the registry sends the tool only where the user writes that word."),
        ]
    }

    pub(super) fn costliest(&self) -> [Table; 3] {
        let all: f64 = self.tools.iter().map(|tool| tool.offered_tokens as f64).sum();
        let part = |tokens: u64| share(percent(tokens as f64, all));
        let server = |server: &ServerUse| {
            let (name, tokens) = (server.name.clone().unwrap_or_else(|| "(none)".to_owned()), server.offered_tokens);
            let [tools, never, calls] = [server.tools, server.never_called, server.calls].map(count);
            [name, tools, never, calls, count(tokens), part(tokens), count(server.result_tokens)]
        };
        let tool =
            |tool: &ToolUse| [tool.name.clone(), count(tool.tokens), count(tool.calls), part(tool.offered_tokens)];
        let idle: Vec<&ToolUse> = self.tools.iter().filter(|tool| tool.calls == 0).collect();
        let note = format!(
            "{} of {}, with {} of the tokens that clients offered.",
            count(idle.len() as u64),
            counted(self.tools.len() as u64, "tool"),
            part(idle.iter().map(|tool| tool.offered_tokens).fold(0, u64::saturating_add)),
        );
        let idle = idle.iter().map(|tool| [tool.name.clone(), count(tool.tokens), count(tool.offered)]);
        let [tools, never, calls, offered, share, tokens] =
            ["tools", "never called", "calls", "tokens offered", "share", "tokens"].map(Figure);
        [
            Table::new(
                "Costliest servers",
                [Code("server"), tools, never, calls, offered, share, Figure("tokens of results")],
                self.servers.iter().map(server),
            ),
            Table::new("Costliest tools", [Code("tool"), tokens, calls, share], self.tools.iter().map(tool))
                .noting("The share is of all the tool tokens that clients offered."),
            Table::new("Tools never called", [Code("tool"), tokens, Figure("requests")], idle).noting(note),
        ]
    }

    pub(super) fn exceptions(&self) -> [Table; 3] {
        let advised = |(reason, requests): (&String, &u64)| {
            [reason.clone(), count(*requests), Untrimmed::named(reason).advice().to_owned()]
        };
        let columns = [Code("reason"), Figure("requests"), Text("what to do")];
        let fallbacks = self.fallbacks.iter().map(|(class, requests)| [class.clone(), count(*requests)]);
        [
            Table::new("Requests that kept all their tools", columns, self.untrimmed.iter().map(advised)),
            Table::new("Fallback calls", [Code("class"), Figure("requests")], fallbacks),
            self.verification.as_ref().map(Findings::skips).unwrap_or_default(),
        ]
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}", self.scope())?;
        self.modes.iter().try_for_each(|mode| write!(f, "\n{}", Headline::new(mode)))?;
        self.conclusion().iter().try_for_each(|conclusion| write!(f, "\n{conclusion}"))?;
        let tables = self.verified().into_iter().chain([self.by_model(), self.over_time()]).chain(self.most_missed());
        let tables = tables.chain([self.input.parts()]).chain(self.costliest()).chain([self.input.largest_results()]);
        let tables = tables.chain(self.mcp.iter().flat_map(|mcp| mcp.tables()));
        tables.map(|table| table.top(TERMINAL_ROWS)).chain(self.exceptions()).try_for_each(|table| table.fmt(f))?;
        writeln!(f, "\n{METHOD}")
    }
}

impl Display for Savings {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.requests == 0 {
            return writeln!(f, "no request for a model came through the gateway");
        }
        let failed = if self.failed > 0 { format!(", of which {} failed", count(self.failed)) } else { String::new() };
        writeln!(f, "{}{failed}", counted(self.requests, "request"))?;
        self.modes.iter().try_for_each(|mode| Headline::new(mode).fmt(f))?;
        if let Some(findings) = self.verified.findings() {
            findings.conclusion(self.verified.silent_misses.values().map(|miss| miss.count).sum()).fmt(f)?;
        }
        for (reason, requests) in &self.untrimmed {
            writeln!(f, "{} kept all tools ({reason}): {}", counted(*requests, "request"), reason.advice())?;
        }
        if self.modes.is_empty() {
            return Ok(());
        }
        writeln!(f, "Costs are in uncached input tokens, and ~ marks an estimate. For more: toolsieve report")
    }
}
