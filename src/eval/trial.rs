//! What a real model made of one case by one route.
//!
//! This is a stored format, the journal's: add fields with defaults, and rename none.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::cases::Case;
use crate::catalog::Catalog;
use crate::conversation::Call;
use crate::ledger;
use crate::schema::Validator;
use crate::usage::Record;
use crate::wire::{Answer, Block};

pub(super) const VERSION: u32 = 1;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Route {
    /// With all the tools
    #[default]
    Direct,
    /// Through the gateway in its default mode
    Auto,
    /// Through the gateway, which declares its picks
    Native,
    /// Through the gateway, which gives its picks in a note
    #[value(alias = "use_tool")]
    UseTool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Grade {
    /// There were calls, all to expected tools.
    Right,
    WrongTool,
    NoCall,
    /// The provider gave an error.
    #[default]
    Failed,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trial {
    pub version: u32,
    pub route: Route,
    pub case: String,
    pub digest: String,
    pub grade: Grade,
    pub called: Vec<String>,
    /// A call's arguments do not fit its tool's schema.
    pub bad_arguments: bool,
    /// It is not right, and the model neither had an expected tool nor asked for one.
    pub silent_miss: bool,
    /// Some tools were left out.
    pub trimmed: bool,
    /// A tool that was called had come in a note, and was not declared from the start.
    pub by_note: bool,
    pub reroutes: u32,
    pub repairs: u32,
    /// The provider refused the gateway's request, and answered a fallback.
    pub fell_back: bool,
    /// As the provider billed them, hidden calls and the LLM that chose the tools included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Trial {
    pub fn new(route: Route, case: &Case, digest: String, took: Duration) -> Self {
        let seconds = took.as_millis() as f64 / 1000.0;
        Self { version: VERSION, route, case: case.id.clone(), digest, seconds, ..Self::default() }
    }

    pub fn answered(self, case: &Case, catalog: &Catalog, answer: &Answer, record: &Record) -> Self {
        let calls: Vec<&Call> = answer.blocks.iter().filter_map(Block::call).collect();
        let grade = match calls.iter().all(|call| case.expected.contains(&call.name)) {
            _ if calls.is_empty() => Grade::NoCall,
            true => Grade::Right,
            false => Grade::WrongTool,
        };
        let fault = |call: &&Call| Validator::new(catalog.get(&call.name)?.parameters.as_ref()).fault(&call.arguments);
        let noted = record.opening.as_ref().filter(|it| it.route == ledger::Route::Note).map(|it| &it.appended.first);
        let usages = || record.usage.iter().chain(record.chooser.iter().map(|(_, usage)| usage));
        Self {
            grade,
            called: calls.iter().map(|call| call.name.clone()).collect(),
            bad_arguments: calls.iter().any(|call| fault(call).is_some()),
            silent_miss: grade != Grade::Right && case.expected.iter().all(|tool| record.omits(tool)),
            trimmed: record.tools.after < record.tools.before,
            by_note: calls.iter().any(|call| noted.is_some_and(|noted| noted.contains(&call.name))),
            reroutes: record.reroutes,
            repairs: record.repairs,
            fell_back: record.fallback.is_some(),
            input_tokens: usages().map(|usage| usage.input).sum(),
            cached_tokens: usages().filter_map(|usage| usage.cached).sum(),
            output_tokens: usages().map(|usage| usage.output).sum(),
            ..self
        }
    }

    pub fn is_right(&self) -> bool {
        self.grade == Grade::Right
    }

    /// The client could have run its calls as they are.
    pub fn is_right_and_valid(&self) -> bool {
        self.is_right() && !self.bad_arguments
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Direct => "direct",
            Self::Auto => "gateway, auto",
            Self::Native => "gateway, native",
            Self::UseTool => "gateway, use_tool",
        })
    }
}
