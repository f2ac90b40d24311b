//! Makes one reply of the agents' answers.

use super::agent_run::ModelAnswer;
use super::crew::Crew;
use super::reply::{Merge, Part, Reply};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, object};
use crate::text::is_chinese;

const PROMPT: &str = "Several assistants each answered a part of the user's message. Write one reply of their answers, \
                      in the user's language. Keep every fact, name and figure, add none, and do not mention the assistants.";

pub(super) async fn merge(crew: &Crew, message: &str, parts: Vec<Part>) -> Result<Reply> {
    let failures: Vec<(&str, &Error)> = parts
        .iter()
        .filter_map(|part| Some((part.agent.as_deref().unwrap_or_default(), part.answer.as_ref().err()?)))
        .collect();
    // Whoever tries again must know what has taken effect.
    let ran: Vec<&str> = parts.iter().flat_map(|part| &part.steps).map(|step| step.tool.as_str()).collect();
    let after = if ran.is_empty() { String::new() } else { format!(" (after calls to {})", ran.join(", ")) };
    match &failures[..] {
        [(_, error)] if parts.len() == 1 => return Err(error.reworded(format!("{error}{after}"))),
        [(_, first), ..] if failures.len() == parts.len() => {
            let causes: Vec<String> = failures.iter().map(|(agent, error)| format!("{agent}: {error}")).collect();
            return Err(first.reworded(format!("every agent failed: {}{after}", causes.join("; "))));
        }
        _ => {}
    }
    let answers: Vec<&str> =
        parts.iter().filter_map(|part| part.answer.as_deref().ok()).filter(|text| !text.is_empty()).collect();
    let mut text = answers.join("\n\n");
    // A model that rewrote a cut answer would make it look whole.
    if answers.len() > 1 && crew.bounds.merge == Merge::Model && parts.iter().all(|part| !part.is_cut) {
        match merge_by_model(crew, message, &answers).await {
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

async fn merge_by_model(crew: &Crew, message: &str, answers: &[&str]) -> Result<String> {
    let mut draft = crew.provider.draft();
    draft.system = PROMPT.to_owned();
    draft.user(Json::from(object! {"message": message, "answers": answers.to_vec()}).as_str());
    let answer = crew.in_time(crew.provider.ask(&crew.engine.upstream, &draft)).await?;
    let answer = ModelAnswer::new(crew.provider.format, answer);
    let merged = Some(answer.text(message)).filter(|merged| !answer.is_cut && !merged.is_empty());
    merged.ok_or_else(|| Error::new(ErrorKind::Provider, "the model gave no whole answer"))
}
