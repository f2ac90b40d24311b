//! What all the agents of one supervisor share.

use std::sync::Arc;
use std::time::Duration;

use super::clock::Clock;
use super::reply::Merge;
use super::toolbox::Toolbox;
use crate::error::{Error, ErrorKind, Result};
use crate::provider::Provider;
use crate::registry::Registry;
use crate::turn::{Engine, Settings};
use crate::wire::Draft;

/// How far the work on one message may go.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds {
    pub agent_timeout: Duration,
    pub tool_timeout: Duration,
    pub max_steps: usize,
    /// The bytes of one result that the model is told.
    pub max_result: usize,
    pub merge: Merge,
}

impl Default for Bounds {
    fn default() -> Self {
        let (agent_timeout, tool_timeout) = (Duration::from_secs(300), Duration::from_secs(60));
        Self { agent_timeout, tool_timeout, max_steps: 20, max_result: usize::MAX, merge: Merge::default() }
    }
}

pub(super) struct Crew {
    pub engine: Arc<Engine>,
    pub registry: Arc<Registry>,
    pub provider: Provider,
    pub toolbox: Toolbox,
    /// A request that holds every tool, as a client's would, and nothing else.
    pub blank: Draft,
    pub bounds: Bounds,
}

impl Crew {
    /// `registry` must be connected.
    pub fn new(registry: Arc<Registry>, provider: Provider, mut settings: Settings, bounds: Bounds) -> Result<Self> {
        let catalog = registry.catalog();
        if catalog.is_empty() {
            return Err(Error::new(
                ErrorKind::Registry,
                "the registry defines no tool, and has no server that lists one",
            ));
        }
        let mut blank = provider.draft();
        blank.offer(catalog.tools());
        settings.routing.registry = Some(Arc::clone(&registry));
        let toolbox = Toolbox::new(Arc::clone(&registry), bounds.tool_timeout);
        Ok(Self { engine: Engine::new(settings)?, toolbox, registry, provider, blank, bounds })
    }

    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.in_time_by(&Clock::default(), work).await
    }

    pub async fn in_time_by<T>(&self, clock: &Clock, work: impl Future<Output = Result<T>>) -> Result<T> {
        let patience = self.bounds.agent_timeout;
        let late = || Error::new(ErrorKind::Provider, format!("no answer within {patience:?}"));
        clock.within(patience, work).await.ok_or_else(late)?
    }
}
