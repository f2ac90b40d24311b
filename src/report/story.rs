//! One request's story, from its records in the usage log.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::VERSION;
use super::sheet::Column::{Code, Figure, Text};
use super::sheet::{Table, count, counted, duration, plain};
use super::tools::{pin, pin_flag};
use crate::cost::Choice;
use crate::error::Result;
use crate::ledger::Route;
use crate::usage::{self, Attempt, Difference, Fallback, Hidden, Line, Names, Opened, Picked, Record, Verification};

#[derive(Serialize)]
pub(crate) struct Story {
    version: u32,
    request: Record,
    /// The record of its repeats.
    verification: Option<Record>,
    /// Clients choose their own ids, and may use one again.
    earlier_with_this_id: usize,
}

impl Story {
    /// That of the latest request with this `id`, or without one, of the latest that asked a model.
    pub fn find(log: &Path, id: Option<&str>) -> Result<Option<Self>> {
        let (mut latest, mut verifications, mut matches) = (None::<Record>, Vec::new(), 0);
        usage::scan(log, Timestamp::MIN, |line| {
            let Line::Record(record) = line else { return };
            let is_stale = latest.as_ref().is_some_and(|latest| latest.time > record.time);
            if record.verification.is_some() {
                verifications.extend((!is_stale && id.is_none_or(|id| id == record.id)).then_some(*record));
            } else if id.map_or(record.asks_a_model(), |id| id == record.id) {
                matches += 1;
                if !is_stale {
                    verifications.retain(|verification: &Record| verification.time >= record.time);
                    latest = Some(*record);
                }
            }
        })?;
        Ok(latest.map(|request| Self {
            version: VERSION,
            verification: verifications
                .into_iter()
                .find(|other| (&other.id, other.time) == (&request.id, request.time)),
            earlier_with_this_id: if id.is_some() { matches - 1 } else { 0 },
            request: Record { request: None, request_tools: Vec::new(), ..request },
        }))
    }

    fn heading(&self, f: &mut Formatter) -> fmt::Result {
        let record = &self.request;
        writeln!(f, "Request {}, at {} UTC", plain(&record.id), record.time.strftime("%Y-%m-%d %H:%M:%S"))?;
        if self.earlier_with_this_id > 0 {
            writeln!(f, "  the latest of {} with this id", count(self.earlier_with_this_id as u64 + 1))?;
        }
        let model = if record.model.is_empty() { String::new() } else { format!(" for {}", plain(&record.model)) };
        let (format, time) = (plain(&record.format), duration(record.milliseconds));
        writeln!(f, "  {format}{model}, in {} mode: status {} after {time}", record.mode, record.status)?;
        if record.is_shadow() {
            writeln!(f, "  it was forwarded untouched; the opening and the picks are those that auto would have had")?;
        }
        if record.tools.before > 0 {
            let [tools, shown, tokens, sent] =
                [record.tools.before, record.tools.after, record.tokens.before, record.tokens.after]
                    .map(|figure| count(figure as u64));
            writeln!(f, "  tools: {tools} → {shown}, and their tokens: {tokens} → {sent}")?;
        }
        if !record.agents.is_empty() {
            writeln!(f, "  agents: {}", listed(&record.agents))?;
        }
        record.error.iter().try_for_each(|error| writeln!(f, "  error: {}", plain(error)))
    }

    fn opening(&self, f: &mut Formatter) -> fmt::Result {
        let record = &self.request;
        if let Some(opened) = &record.opening {
            writeln!(f, "\nOpening: {}", opening_chosen(opened))?;
            writeln!(f, "  declared: {}", some_of(&opened.declared))?;
            if opened.appended.count > 0 {
                writeln!(f, "  given in the conversation: {}", some_of(&opened.appended))?;
            }
            let route = match opened.route {
                Route::Declare => "are declared",
                Route::Native => "are loaded by the provider's own means",
                Route::Note => "come in a note, and are called through use_tool",
            };
            writeln!(f, "  further tools {route}")?;
        }
        record.reason.iter().try_for_each(|reason| writeln!(f, "\nNo tool was dropped ({reason}): {}", reason.advice()))
    }

    fn picks(&self, f: &mut Formatter) -> fmt::Result {
        let record = &self.request;
        let row = |pick: &Picked| {
            let confidence = pick.confidence.map(|percent| format!("{percent}%")).unwrap_or_default();
            [pick.tool.clone(), confidence, reason_in_words(&pick.reason).to_owned()]
        };
        Table::new("Picks", [Code("tool"), Figure("confidence"), Text("reason")], record.picks.iter().map(row))
            .fmt(f)?;
        if !record.near_misses.is_empty() {
            writeln!(f, "\nNear misses, likeliest first: {}", listed(&record.near_misses))?;
        }
        if record.lexical {
            writeln!(f, "\nThe embeddings were not ready in time, so words alone chose the tools.")?;
        }
        if let Some((model, usage)) = &record.chooser {
            writeln!(f, "\n{} helped to choose, for {} in.", plain(model), counted(usage.input, "token"))?;
        }
        if record.chooser_failed {
            writeln!(f, "\nThe LLM that was to choose failed, so the local ranking stood.")?;
        }
        Ok(())
    }

    fn calls(&self, f: &mut Formatter) -> fmt::Result {
        let record = &self.request;
        calls_table("Calls to the provider", &attempts(record)).fmt(f)?;
        if !record.missed.is_empty() {
            let verb = if record.is_shadow() { "would have had to ask" } else { "asked" };
            writeln!(f, "\nThe model {verb} for: {}", listed(&record.missed))?;
        }
        if let Some(fallback) = record.fallback {
            let sent = match fallback {
                Fallback::NativeRoute => "a new opening, without the provider's own way of adding tools",
                Fallback::Signatures => "a new opening, without the reasoning that was signed before it",
                Fallback::Original => "the client's own request",
            };
            writeln!(f, "\nFallback ({fallback}): the provider refused the gateway's request, and got {sent}.")?;
        }
        if record.asks_a_model() && record.succeeded() {
            writeln!(f, "\nThe client got: {}", calls_in_words(&record.called))?;
        }
        Ok(())
    }

    fn verification(&self, f: &mut Formatter) -> fmt::Result {
        let Some((record, found)) = self.verification.as_ref().and_then(|it| Some((it, it.verification.as_ref()?)))
        else {
            let request = &self.request;
            let is_trimmed =
                request.opening.is_some() && request.reason.is_none() && request.succeeded() && !request.is_shadow();
            let words = "Not verified: --verify was off or chose other requests, or the repeats are still under way.";
            return if is_trimmed { writeln!(f, "\n{words}") } else { Ok(()) };
        };
        writeln!(f, "\nVerification: {}", finding(found))?;
        for (what, repeat) in [("the client's own request", &found.direct), ("the same once more", &found.control)] {
            if let Some(repeat) = repeat {
                let remark = if repeat.difference == Difference::Arguments { ", with other arguments" } else { "" };
                writeln!(f, "  {what} got: {}{remark}", calls_in_words(&repeat.called))?;
            }
        }
        for tool in &found.silently_missed {
            writeln!(f, "  fix: {}, a keyword in the registry, or --learn", plain(&pin_flag(&pin(tool))))?;
        }
        calls_table("Repeats", &record.attempts).fmt(f)
    }
}

impl Display for Story {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.heading(f)?;
        self.opening(f)?;
        self.picks(f)?;
        self.calls(f)?;
        self.verification(f)
    }
}

fn listed(names: &[String]) -> String {
    names.iter().map(|name| plain(name)).collect::<Vec<_>>().join(", ")
}

fn some_of(names: &Names) -> String {
    match names.count.saturating_sub(names.first.len()) {
        _ if names.count == 0 => "none of the client's tools".to_owned(),
        0 => listed(&names.first),
        more => format!("{} and {more} more", listed(&names.first)),
    }
}

fn calls_in_words(tools: &[String]) -> String {
    match tools {
        [] => "no call".to_owned(),
        [tool] => format!("a call to {}", plain(tool)),
        tools => format!("calls to {}", listed(tools)),
    }
}

fn opening_chosen(opened: &Opened) -> &'static str {
    match opened.choice {
        _ if opened.inherited => "that of the conversation's last request, so the provider's cache could hold it",
        Some(Choice::Picks) => "the picks are declared, as the prices allow native calls",
        Some(Choice::Bare) => "the same for every conversation, with the picks at the end, as that is cheaper",
        Some(Choice::Most) => {
            "as many tools as the provider takes, the same for every conversation, as that is cheaper"
        }
        Some(Choice::Untouched | Choice::Everything) => "every tool that is permitted",
        None => "chosen for this request",
    }
}

/// The log has only the kind of a reason, as the rest would quote the user.
fn reason_in_words(kind: &str) -> &str {
    match kind {
        "structural" => "a handoff, or structured output",
        "called" => "called before",
        "keyword" => "a keyword of the registry's",
        "named" => "named in the request or the latest result",
        "words" => "shares words with the request",
        "meaning" => "close in meaning",
        "context" => "the earlier conversation points to it",
        "path" => "a path in the request",
        "link" => "a link in the request",
        "date" => "a relative date in the request",
        "learned" => "learned from traffic",
        "chosen" => "chosen by the LLM",
        "guess" => "a guess, as there was room",
        "standing" => "one of an agent's standing tools",
        "ordered" => "ordered by the system prompt",
        "companion" => "goes with a likely tool",
        other => other,
    }
}

/// A record of an earlier release has only the usage of each call.
fn attempts(record: &Record) -> Vec<Attempt> {
    let of_usage = record.usage.iter().map(|usage| Attempt { usage: Some(*usage), ..Attempt::default() });
    if record.attempts.is_empty() { of_usage.collect() } else { record.attempts.clone() }
}

fn calls_table(title: &'static str, attempts: &[Attempt]) -> Table {
    let row = |attempt: &Attempt| {
        let figure = |figure: Option<u64>| figure.map_or_else(|| "-".to_owned(), count);
        let timed = |milliseconds| if attempt.milliseconds > 0.0 { duration(milliseconds) } else { "-".to_owned() };
        let usage = attempt.usage;
        let hidden = match attempt.hidden {
            Some(Hidden::Reroute) => "hidden: the model needed another tool",
            Some(Hidden::Repair) => "hidden: the arguments did not fit the schema",
            Some(Hidden::HandOff) => "hidden: another agent took over",
            Some(Hidden::Refusal) => "hidden: the provider refused it",
            None => "",
        };
        [
            timed(attempt.start),
            timed(attempt.milliseconds),
            figure(attempt.status.map(u64::from)),
            figure(usage.map(|usage| usage.input)),
            figure(usage.and_then(|usage| usage.cached)),
            figure(usage.map(|usage| usage.written)),
            figure(usage.map(|usage| usage.output)),
            hidden.to_owned(),
        ]
    };
    let [start, took, status, input, cached, written, output] =
        ["start", "took", "status", "tokens in", "from cache", "to cache", "out"].map(Figure);
    Table::new(title, [start, took, status, input, cached, written, output, Text("")], attempts.iter().map(row))
}

fn finding(found: &Verification) -> String {
    let difference = found.direct.as_ref().map_or(Difference::None, |direct| direct.difference);
    match found.skipped {
        Some(skip) => format!("skipped ({skip}), as {}", skip.cause()),
        None if !found.silently_missed.is_empty() => format!("silently missed {}", listed(&found.silently_missed)),
        None if difference == Difference::None => "the same as directly".to_owned(),
        None if found.noise >= difference => "it differs, and so do two direct answers from each other".to_owned(),
        None => "it differs, where two direct answers agree".to_owned(),
    }
}
