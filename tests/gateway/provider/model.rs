//! The scripted model: a queue of steps, each of which answers one request or more.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::Prompt;
use crate::catalog::Call;
use crate::json::text;

/// What the model says when its script has run out.
pub const DONE: &str = "All done, 完成。";

#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    Call(Call),
}

pub enum Step {
    /// Answers with exactly these parts, once.
    Emit(Vec<Part>),
    /// Makes these calls by whichever route is offered, and asks for the tools until one is.
    Reach(Vec<Call>),
    /// Answers with these parts, and says that the token limit ended them.
    RunOut(Vec<Part>),
    /// Answers this and every later request.
    Always(fn(&Prompt) -> Vec<Part>),
    /// Answers with this status and the format's error body.
    Fail(u16, &'static str),
    /// Answers with this document, or with these events if it is an array, as another server might.
    Verbatim(Value),
    /// Sends nothing until the gate opens, then plays the next step.
    Wait(Gate),
    /// Streams the first half of a text, and the rest once the gate opens.
    Pause(&'static str, Gate),
    /// Streams the first half of a text, then an error.
    BreakOff(&'static str),
    /// Sends the first half of a text, and drops the connection.
    Die(&'static str),
    /// Sends the first half of a text, and ends the body as if that were all.
    Cut(&'static str),
}

/// Lets a test decide when the provider goes on, so that no test depends on a clock.
#[derive(Clone)]
pub struct Gate(Arc<Semaphore>);

impl Gate {
    pub fn closed() -> Self {
        Self(Arc::new(Semaphore::new(0)))
    }

    pub fn open(&self) {
        self.0.add_permits(1);
    }

    pub async fn opened(self) {
        drop(self.0.acquire().await);
    }

    /// Whether the provider has stopped waiting, as it does when its peer hangs up.
    pub fn abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

pub fn words(text: &str) -> Part {
    Part::Text(text.into())
}

pub fn need_tool(wanted: &[&str]) -> Part {
    Part::Call(Call::new("need_tool", json!({"tools": wanted})))
}

pub fn use_tool(name: &str, arguments: &Value) -> Part {
    Part::Call(Call::new("use_tool", json!({"name": name, "arguments": arguments})))
}

pub enum Ending {
    Normal,
    TokenLimit,
    Pause(Gate),
    Error,
    Die,
    Cut,
}

pub enum Action {
    Answer(Vec<Part>, Ending),
    Fail(u16, &'static str),
    Verbatim(Value),
}

#[derive(Default)]
pub struct Model {
    pub script: VecDeque<Step>,
}

impl Model {
    pub fn take_wait(&mut self) -> Option<Gate> {
        match self.script.pop_front_if(|step| matches!(step, Step::Wait(_))) {
            Some(Step::Wait(gate)) => Some(gate),
            _ => None,
        }
    }

    pub fn act(&mut self, prompt: &Prompt) -> Action {
        let parts = match self.script.pop_front() {
            None | Some(Step::Wait(_)) => vec![words(DONE)],
            Some(Step::Emit(parts)) => parts,
            Some(Step::Reach(wanted)) => self.reach(prompt, wanted),
            Some(Step::Always(answer)) => {
                self.script.push_front(Step::Always(answer));
                answer(prompt)
            }
            Some(Step::RunOut(parts)) => return Action::Answer(parts, Ending::TokenLimit),
            Some(Step::Fail(status, message)) => return Action::Fail(status, message),
            Some(Step::Verbatim(answer)) => return Action::Verbatim(answer),
            Some(Step::Pause(text, gate)) => return Action::Answer(vec![words(text)], Ending::Pause(gate)),
            Some(Step::BreakOff(text)) => return Action::Answer(vec![words(text)], Ending::Error),
            Some(Step::Die(text)) => return Action::Answer(vec![words(text)], Ending::Die),
            Some(Step::Cut(text)) => return Action::Answer(vec![words(text)], Ending::Cut),
        };
        Action::Answer(parts, Ending::Normal)
    }

    fn reach(&mut self, prompt: &Prompt, wanted: Vec<Call>) -> Vec<Part> {
        let names = wanted.iter().map(|call| call.name.as_str());
        let missing: Vec<_> = names.filter(|name| !prompt.reaches(name)).collect();
        if missing.is_empty() {
            let route = |call: Call| match prompt.may_call(&call.name) {
                true => Part::Call(call),
                false => use_tool(text(&prompt.noted(&call.name).unwrap_or_default()["name"]), &call.arguments),
            };
            return wanted.into_iter().map(route).collect();
        }
        let request = if prompt.may_call("need_tool") {
            need_tool(&missing)
        } else {
            words(&format!("NEED_TOOL:{}", missing[0]))
        };
        self.script.push_front(Step::Reach(wanted));
        vec![request]
    }
}
