//! Makes one reply of the agents' answers.

use super::Supervisor;
use super::shift::text_of;
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, object};
use crate::registry::Step;
use crate::text::is_chinese;

const PROMPT: &str = "Several assistants each answered a part of the user's message. Write one reply of their answers, \
                      in the user's language. Keep every fact, name and figure, add none, and do not mention the assistants.";

/// How the answers of several agents become one. A single answer is never rewritten.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Merge {
    /// One more call to the model, without tools. If it fails, the answers are joined.
    #[default]
    Model,
    /// One after another, the likeliest agent's first.
    Join,
}

/// The answer to one message.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Reply {
    /// For the user. If an agent failed, its last line says which.
    pub text: String,
    /// One for each agent that the message was routed to.
    pub parts: Vec<Part>,
}

/// One agent's work on a message.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Part {
    /// The agent that had it last, after any hand-offs.
    pub agent: Option<String>,
    /// The calls that were run, also where the agent then failed.
    pub steps: Vec<Step>,
    /// Its answer, or why there is none.
    pub answer: Result<String>,
}

impl Supervisor {
    pub(super) async fn merge(&self, message: &str, parts: Vec<Part>) -> Result<Reply> {
        let failures: Vec<(&str, &Error)> = parts
            .iter()
            .filter_map(|part| Some((part.agent.as_deref().unwrap_or_default(), part.answer.as_ref().err()?)))
            .collect();
        // Whoever tries again must know what has taken effect.
        let ran: Vec<&str> = parts.iter().flat_map(|part| &part.steps).map(|step| step.tool.as_str()).collect();
        let after = if ran.is_empty() { String::new() } else { format!(" (after calls to {})", ran.join(", ")) };
        match &failures[..] {
            [(_, error)] if parts.len() == 1 => return Err(Error::new(error.kind(), format!("{error}{after}"))),
            [(_, first), ..] if failures.len() == parts.len() => {
                let causes: Vec<String> = failures.iter().map(|(agent, error)| format!("{agent}: {error}")).collect();
                return Err(Error::new(first.kind(), format!("every agent failed: {}{after}", causes.join("; "))));
            }
            _ => {}
        }
        let answers: Vec<&str> =
            parts.iter().filter_map(|part| part.answer.as_deref().ok()).filter(|text| !text.is_empty()).collect();
        let mut text = answers.join("\n\n");
        if answers.len() > 1 && self.bounds.merge == Merge::Model {
            match self.merge_by_model(message, &answers).await {
                Ok(merged) => text = merged,
                Err(error) => tracing::warn!("the agents' answers are joined, and not merged: {error}"),
            }
        }
        if !failures.is_empty() {
            let agents = failures.iter().map(|(agent, _)| *agent).collect::<Vec<_>>().join(", ");
            text += &match is_chinese(message) {
                true => format!("\n\n（这部分未能完成：{agents}）"),
                false => format!("\n\n(This part could not be finished: {agents})"),
            };
        }
        Ok(Reply { text, parts })
    }

    async fn merge_by_model(&self, message: &str, answers: &[&str]) -> Result<String> {
        let mut draft = self.provider.draft();
        draft.system = PROMPT.to_owned();
        draft.user(Json::from(object! {"message": message, "answers": answers.to_vec()}).as_str());
        let answer = self.in_time(self.provider.ask(&self.engine.upstream, &draft)).await?;
        let is_whole = !answer.envelope.iter().any(|body| self.provider.format.is_cut(body));
        let merged = Some(text_of(&answer.blocks)).filter(|merged| is_whole && !merged.is_empty());
        merged.ok_or_else(|| Error::new(ErrorKind::Provider, "the model gave no whole answer"))
    }
}
