//! What one message, or one step on a desk, may choose.

use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::event::Event;
use crate::registry::Invocation;

type Approver = dyn Fn(Invocation) -> BoxFuture<'static, bool> + Send + Sync;

/// Choices for one request.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(super) agent: Option<String>,
    pub(super) planning: bool,
    pub(super) locale: Option<String>,
    pub(super) streaming: bool,
    pub(super) approver: Option<Arc<Approver>>,
    observer: Option<Arc<dyn Fn(Event) + Send + Sync>>,
}

impl Options {
    /// The router chooses the agents, and nothing is planned or observed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Addresses this agent, whatever the router thinks. It can still hand the message on.
    pub fn with_agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    /// Switches plan mode: a planning prompt, and read-only tools alone.
    pub fn with_planning(self, planning: bool) -> Self {
        Self { planning, ..self }
    }

    /// Chooses the templates of this locale, whatever script the user writes.
    pub fn with_locale(self, locale: impl Into<String>) -> Self {
        Self { locale: Some(locale.into()), ..self }
    }

    /// Tells `observer` of routes, calls and hand-offs as they happen. It must not block.
    pub fn with_observer(self, observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Tells the observer of the text as it is written, in [`Event::Wrote`]. Where several agents share a message,
    /// their answers are merged, and so are not streamed.
    pub fn with_streaming(self, streaming: bool) -> Self {
        Self { streaming, ..self }
    }

    /// Runs a tool that is not read-only only if `approver` says yes. The wait does not count as the agent's time.
    pub fn with_approver<F>(self, approver: impl Fn(Invocation) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self { approver: Some(Arc::new(move |call| approver(call).boxed())), ..self }
    }

    pub(super) fn tell(&self, event: impl FnOnce() -> Event) {
        if let Some(observer) = &self.observer {
            observer(event());
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut options = f.debug_struct("Options");
        options.field("agent", &self.agent).field("planning", &self.planning).finish_non_exhaustive()
    }
}
