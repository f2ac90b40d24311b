//! Events and replies, for a terminal or as JSON.

use serde_json::{Value, json};

use crate::agents::{Event, Reply};
use crate::text::{head, steers};

const SHOWN_BYTES: usize = 160;

/// Text from a model, a tool or a file, which must not steer the terminal.
pub(super) fn plain(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|letter: char| steers(letter) && !"\n\t".contains(letter), "\u{fffd}")
}

/// The start of `text`, on one line.
pub(super) fn line(text: &str, bytes: usize) -> String {
    let whole = plain(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    if whole.len() > bytes { format!("{}…", head(&whole, bytes)) } else { whole }
}

pub(super) fn event(event: &Event) -> Option<String> {
    let (agent, what) = match event {
        Event::Routed { agent, tools } if tools.is_empty() => (agent.as_deref(), "routed".to_owned()),
        Event::Routed { agent, tools } => (agent.as_deref(), format!("routed, with {}", tools.join(", "))),
        Event::Loaded { agent, tool } => (agent.as_deref(), format!("asks for {tool}")),
        Event::HandedOff { from, to, tool } => (Some(from.as_str()), format!("needs {tool}: hands off to {to}")),
        Event::Called { agent, tool, arguments } => {
            (agent.as_deref(), format!("calls {tool} {}", line(arguments, SHOWN_BYTES)))
        }
        Event::Returned { agent, step } => {
            (agent.as_deref(), format!("{} -> {}", step.tool, line(&step.result, SHOWN_BYTES)))
        }
        Event::Failed { agent, error } => (agent.as_deref(), format!("failed: {error}")),
        Event::Wrote { .. } | Event::Answered { .. } => return None,
    };
    Some(line(&format!("[{}] {what}", agent.unwrap_or("assistant")), usize::MAX))
}

pub(super) fn event_json(event: &Event) -> Value {
    match event {
        Event::Routed { agent, tools } => json!({"event": "routed", "agent": agent, "tools": tools}),
        Event::Loaded { agent, tool } => json!({"event": "loaded", "agent": agent, "tool": tool}),
        Event::HandedOff { from, to, tool } => json!({"event": "handed-off", "from": from, "to": to, "tool": tool}),
        Event::Called { agent, tool, arguments } => {
            json!({"event": "called", "agent": agent, "tool": tool, "arguments": arguments})
        }
        Event::Returned { agent, step } => {
            json!({"event": "returned", "agent": agent, "tool": step.tool, "result": step.result, "failed": step.failed})
        }
        Event::Wrote { agent, text } => json!({"event": "wrote", "agent": agent, "text": text}),
        Event::Answered { agent, text } => json!({"event": "answered", "agent": agent, "text": text}),
        Event::Failed { agent, error } => json!({"event": "failed", "agent": agent, "error": error.to_string()}),
    }
}

pub(super) fn reply_json(reply: &Reply) -> Value {
    json!({"event": "reply", "text": reply.text})
}
