//! What runs a tool, and the run-time context that it gets.

use std::fmt::Display;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use crate::assembly::State;

/// Why a handler failed. The model is told the message, and may try something else.
pub type HandlerError = Box<dyn std::error::Error + Send + Sync>;

pub(crate) type Handler = dyn Fn(Invocation) -> BoxFuture<'static, Result<String, HandlerError>> + Send + Sync;

pub(super) fn boxed<F, T>(handler: impl Fn(Invocation) -> F + Send + Sync + 'static) -> Arc<Handler>
where
    F: Future<Output = Result<T, HandlerError>> + Send + 'static,
    T: Display,
{
    Arc::new(move |invocation| handler(invocation).map(|result| result.map(|value| value.to_string())).boxed())
}

/// One call of a tool, with the run that it is a part of.
#[derive(Debug, Clone)]
pub struct Invocation {
    pub(crate) tool: String,
    pub(crate) id: String,
    pub(crate) arguments: String,
    pub(crate) agent: Option<String>,
    pub(crate) input: Arc<str>,
    pub(crate) steps: Arc<[Step]>,
    pub(crate) state: State,
}

impl Invocation {
    /// The name of the tool, for a handler that serves several.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The provider's id for the call; empty where it gives none.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The arguments, which have been checked against the tool's schema.
    ///
    /// # Errors
    /// If they do not fit `T`.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, HandlerError> {
        Ok(serde_json::from_str(&self.arguments)?)
    }

    /// The agent that made the call.
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// The user's message, or the desk's purpose.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// The calls that have been run for that message or desk so far.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The state of the conversation or desk, to read and to write.
    pub fn state(&self) -> &State {
        &self.state
    }
}

/// A call that has been run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The tool's name.
    pub tool: String,
    /// Its arguments, as JSON.
    pub arguments: String,
    /// What the model was told of it.
    pub result: String,
    /// Whether that is an error.
    pub failed: bool,
}

impl Step {
    /// A call that succeeded.
    pub fn new(tool: impl Into<String>, arguments: impl Into<String>, result: impl Into<String>) -> Self {
        Self { tool: tool.into(), arguments: arguments.into(), result: result.into(), failed: false }
    }
}
