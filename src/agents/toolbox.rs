//! Runs handlers, so that none can hang, panic or be called wrongly without the model being told.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::task::JoinSet;

use crate::catalog::{Catalog, Tool};
use crate::registry::{Invocation, Registry};
use crate::schema::Validator;

pub(super) struct Toolbox {
    registry: Arc<Registry>,
    catalog: Catalog,
    validators: Vec<OnceLock<Validator>>,
    timeout: Duration,
}

pub(super) fn may_run(tool: &Tool, agent: Option<&str>, planning: bool) -> bool {
    let is_own = agent.zip(tool.agent()).is_none_or(|(agent, owner)| agent == owner);
    is_own && (!planning || tool.is_read_only())
}

impl Toolbox {
    pub fn new(registry: Arc<Registry>, timeout: Duration) -> Self {
        let catalog = registry.catalog();
        Self { validators: catalog.tools().map(|_| OnceLock::new()).collect(), registry, catalog, timeout }
    }

    /// The result, or what the model is to be told in its place.
    pub async fn run(&self, call: Invocation, planning: bool) -> Result<String, String> {
        let name = &call.tool;
        // The turn has checked this too. Here is where it would do harm.
        let usable = |at: &usize| may_run(self.catalog.at(*at), call.agent(), planning);
        let at = self.catalog.position(name).filter(usable).ok_or_else(|| format!("you have no tool `{name}`"))?;
        let validator = self.validators[at].get_or_init(|| Validator::new(self.catalog.at(at).parameters.as_ref()));
        if let Some(fault) = validator.fault(&call.arguments) {
            return Err(format!("the call was not run: {fault}"));
        }
        let handler = Arc::clone(self.registry.handler(name).ok_or_else(|| format!("`{name}` has no handler"))?);
        // A task of its own, which ends with the set: a handler that blocks or panics takes no agent with it.
        let mut running = JoinSet::new();
        running.spawn(async move { handler(call).await.map_err(|error| error.to_string()) });
        match tokio::time::timeout(self.timeout, running.join_next()).await {
            Ok(Some(Ok(result))) => result,
            Ok(_) => Err("the tool crashed".to_owned()),
            Err(_) => Err(format!("the tool gave no result within {:?}; it may still have taken effect", self.timeout)),
        }
    }
}
