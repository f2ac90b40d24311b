//! What the router picked, and why.

use std::fmt;
use std::sync::Arc;

use super::standing::Duty;
use crate::catalog::Tool;

/// Why a tool was picked.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It is pinned.
    Pinned,
    /// It hands the conversation on, or returns structured output.
    Structural,
    /// The conversation has called it.
    Called,
    /// The request holds this keyword of the tool's.
    Keyword(String),
    /// The request or the latest result holds its name.
    Named,
    /// The request shares these words with its definition.
    Words(Vec<String>),
    /// The request is close to it in meaning.
    Meaning,
    /// The earlier conversation or the latest result points to it.
    Context,
    /// The request holds a file's path, and the tool works on files.
    Path,
    /// The request holds a web address, and the tool fetches pages.
    Link,
    /// The request holds a date such as "tomorrow", and the tool tells the time.
    Date,
    /// Requests like this one led to it before.
    Learned,
    /// A language model chose it.
    Chosen,
    /// Nothing points to it, but there was room.
    Guess,
    /// It is one of an agent's standing tools, which hardly any request mentions.
    Standing(Duty),
    /// The system prompt orders the model to use it.
    Ordered,
    /// It comes from the same server as one of the likeliest tools, or such a tool's text names it.
    Companion,
}

#[cfg(feature = "turn")]
impl Reason {
    /// Whether a rule sends the tool whatever the request says, so that the pick tells nothing of its subject.
    pub(crate) fn is_unasked(&self) -> bool {
        matches!(self, Self::Pinned | Self::Structural | Self::Called | Self::Standing(_) | Self::Ordered)
    }

    /// One word, which tells nothing of the request.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Pinned => "pinned",
            Self::Structural => "structural",
            Self::Called => "called",
            Self::Keyword(_) => "keyword",
            Self::Named => "named",
            Self::Words(_) => "words",
            Self::Meaning => "meaning",
            Self::Context => "context",
            Self::Path => "path",
            Self::Link => "link",
            Self::Date => "date",
            Self::Learned => "learned",
            Self::Chosen => "chosen",
            Self::Guess => "guess",
            Self::Standing(_) => "standing",
            Self::Ordered => "ordered",
            Self::Companion => "companion",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pinned => f.write_str("pinned"),
            Self::Structural => f.write_str("handoff or structured output"),
            Self::Called => f.write_str("already called"),
            Self::Keyword(keyword) => write!(f, "keyword \"{keyword}\""),
            Self::Named => f.write_str("named"),
            Self::Words(words) => write!(f, "words: {}", words.join(", ")),
            Self::Meaning => f.write_str("close in meaning"),
            Self::Context => f.write_str("context"),
            Self::Path => f.write_str("a path in the request"),
            Self::Link => f.write_str("a link in the request"),
            Self::Date => f.write_str("a relative date in the request"),
            Self::Learned => f.write_str("learned from traffic"),
            Self::Chosen => f.write_str("chosen by the LLM"),
            Self::Guess => f.write_str("a guess"),
            Self::Standing(duty) => write!(f, "standing tool: {duty}"),
            Self::Ordered => f.write_str("ordered by the system prompt"),
            Self::Companion => f.write_str("goes with a likely tool"),
        }
    }
}

/// One selected tool.
#[derive(Debug, Clone)]
pub struct Pick {
    pub(crate) position: usize,
    pub(crate) tool: Arc<Tool>,
    pub(crate) reason: Reason,
    pub(crate) confidence: f32,
}

impl Pick {
    /// The tool.
    pub fn tool(&self) -> &Tool {
        &self.tool
    }

    /// Why it was picked.
    pub fn reason(&self) -> &Reason {
        &self.reason
    }

    /// Roughly the chance that the turn needs it, from 0 to 1; 1 where a rule picked it.
    pub fn confidence(&self) -> f32 {
        self.confidence
    }
}

/// The tools for one turn, likeliest first.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub(crate) picks: Vec<Pick>,
    /// Every other tool, likeliest first.
    pub(crate) rest: Vec<usize>,
    pub(crate) unsure: bool,
    /// Keywords account for the whole request, so there is no second stage.
    pub(crate) settled: bool,
}

impl Selection {
    /// The picks, each with its reason.
    pub fn picks(&self) -> &[Pick] {
        &self.picks
    }

    /// The names of the picked tools.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.picks.iter().map(|pick| pick.tool.name())
    }

    /// Whether the tool of that name was picked.
    pub fn contains(&self, name: &str) -> bool {
        self.names().any(|picked| picked == name)
    }

    /// Whether there is a fair chance that the needed tool is not among the picks.
    pub fn is_unsure(&self) -> bool {
        self.unsure
    }
}

#[cfg(feature = "turn")]
impl Selection {
    /// The positions of all the tools, likeliest first.
    pub(crate) fn ranked(&self) -> impl Iterator<Item = usize> {
        self.picks.iter().map(|pick| pick.position).chain(self.rest.iter().copied())
    }

    /// The picks that something in the conversation points to.
    pub(crate) fn hinted(&self) -> impl Iterator<Item = &Pick> {
        self.picks.iter().filter(|pick| !pick.reason.is_unasked() && pick.reason != Reason::Guess)
    }

    /// Those of them that tell most of what it is about.
    pub(crate) fn leaders(&self) -> impl Iterator<Item = &Pick> {
        const LEADERS: usize = 8;
        const LEAST_CONFIDENCE: f32 = 0.02;
        self.hinted().filter(|pick| pick.confidence >= LEAST_CONFIDENCE).take(LEADERS)
    }
}
