//! An agent's standing tools, which nearly every task needs and hardly any request mentions.

use std::collections::HashSet;
use std::fmt;
use std::sync::LazyLock;

use regex::RegexSet;

use super::names;
use crate::catalog::{Catalog, Tool};
use crate::text::{head, sentences};

/// A catalog with more is not one agent's.
const MAX_STANDING: usize = 16;
const OPENING_BYTES: usize = 160;

/// What an agent keeps a standing tool for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Duty {
    /// Asking the user.
    Asking,
    /// Ending the task.
    Finishing,
    /// Keeping its to-do list.
    Planning,
    /// Running commands.
    Shell,
    /// Reading, finding and changing files.
    Files,
}

impl fmt::Display for Duty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Asking => "asks the user",
            Self::Finishing => "ends the task",
            Self::Planning => "keeps the to-do list",
            Self::Shell => "runs commands",
            Self::Files => "works on files",
        })
    }
}

/// How a duty shows. Names are matched in lower case and without punctuation.
struct Signs {
    duty: Duty,
    /// Names that only agents give their tools.
    names: &'static str,
    /// Names that ordinary servers use too, which count only beside an agent's own shell or file tool.
    common_names: &'static str,
    /// The first sentence of a description.
    description: Option<&'static str>,
}

static SIGNS: [Signs; 5] = [
    Signs {
        duty: Duty::Asking,
        names: "ask(the)?(user|human|followup|(for)?clarif[a-z]+)(questions?|input)?|(request|get)(user|human)input|clarify",
        common_names: "ask|(ask)?questions?|human|(message|notify)user",
        description: Some(
            r"^(use this (tool )?to )?(asks?|prompts?) (the|a) (user|human)\b.*\b(question|clarif|input|decision)",
        ),
    },
    Signs {
        duty: Duty::Finishing,
        names: "attemptcompletion|task(completed?|done|finished)|finishtask|(submit|final)(final)?(answer|response)|endturn",
        common_names: "done|finish|submit|terminate|complete(task)?|endtask",
        description: Some(
            r"\bfinal (answer|result|response)\b.* (user|task)\b|^(signals?|indicates?|call this)\b.*\b(complete|done|finish)|^(finish|end)(es|s)? the (current )?(task|turn|run)\b",
        ),
    },
    Signs {
        duty: Duty::Planning,
        names: "todo(write|read)|(write|read|update|manage|set)(todos|todolist)|tasktracker",
        common_names: "todos?|todolist|updatetodo|(update)?plan",
        description: None,
    },
    Signs {
        duty: Duty::Shell,
        names: "(run|exec|execute|local)?(in)?(bash|shell|powershell|terminal)(command|cmd|exec|execute)?|(run|exec|execute)(command|cmd)|exec|writestdin",
        common_names: "run|execute|command|cmd|sh",
        description: Some(r"^(runs?|executes?) (an? |the )?(given )?(bash|shell|terminal) commands?\b"),
    },
    Signs {
        duty: Duty::Files,
        names: "read|write|edit|multiedit|apply(patch|diff)|strreplace(based)?(editor|edittool)|writetofile|replaceinfile",
        common_names: "(read|write|edit|view|create)file|file(read|write|edit|editor)|texteditor|strreplace|replace|patch|view|glob|grep|ls|list(dir|directory|files)|searchfiles|grepsearch",
        description: None,
    },
];

/// For each of `SIGNS` its names, and then for each its common names.
static NAMES: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = SIGNS.iter().map(|signs| signs.names).chain(SIGNS.iter().map(|signs| signs.common_names));
    RegexSet::new(patterns.map(|names| format!("^(?:{names})(?:tool)?$"))).expect("valid patterns")
});
static DESCRIPTIONS: LazyLock<regex::bytes::RegexSet> = LazyLock::new(|| {
    let patterns = SIGNS.iter().filter_map(|signs| signs.description);
    regex::bytes::RegexSet::new(patterns.map(|pattern| format!("(?i-u){pattern}"))).expect("valid patterns")
});

/// A tool that looks like a standing one.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    duty: Duty,
    is_certain: bool,
}

pub(super) fn candidate(tool: &Tool) -> Option<Candidate> {
    let (namespace, own) = names::split(tool.name());
    // What a user has plugged in is not the agent's own.
    if namespace.starts_with("mcp") {
        return None;
    }
    let letters = own.replace(['_', '-', ' '], "").to_lowercase();
    let by_name = NAMES.matches(&letters).into_iter().next().map(|at| {
        let duty = SIGNS[at % SIGNS.len()].duty;
        // `sheets.read` reads no file.
        Candidate { duty, is_certain: at < SIGNS.len() && (namespace.is_empty() || duty != Duty::Files) }
    });
    let by_description = || {
        let opening = sentences(head(tool.description(), OPENING_BYTES)).next()?;
        let at = DESCRIPTIONS.matches(opening.as_bytes()).into_iter().next()?;
        let signs = SIGNS.iter().filter(|signs| signs.description.is_some()).nth(at)?;
        Some(Candidate { duty: signs.duty, is_certain: true })
    };
    by_name.filter(|found| found.is_certain).or_else(by_description).or(by_name)
}

/// `candidates` has one entry for each tool of `catalog`.
pub(super) fn among(catalog: &Catalog, candidates: impl Iterator<Item = Option<Candidate>>) -> Vec<(usize, Duty)> {
    let namespace = |at: usize| names::split(catalog.at(at).name()).0;
    let mut found: Vec<(usize, Candidate)> = candidates.enumerate().filter_map(|(at, one)| Some((at, one?))).collect();
    let of_agents: HashSet<&str> = found
        .iter()
        .filter(|(_, one)| one.is_certain && matches!(one.duty, Duty::Shell | Duty::Files))
        .map(|(at, _)| namespace(*at))
        .collect();
    // An agent with its own `Read` has no standing use for a server's `read_file`.
    let has_own_reader = found.iter().any(|(at, _)| catalog.at(*at).name().eq_ignore_ascii_case("read"));
    let is_second = |at: usize| has_own_reader && catalog.at(at).name().contains(['_', '-']);
    found.retain(|(at, one)| {
        one.is_certain || of_agents.contains(namespace(*at)) && !(one.duty == Duty::Files && is_second(*at))
    });
    found.sort_by_key(|(at, one)| (!one.is_certain, !namespace(*at).is_empty()));
    found.truncate(MAX_STANDING);
    found.sort_by_key(|(at, _)| *at);
    found.into_iter().map(|(at, one)| (at, one.duty)).collect()
}
