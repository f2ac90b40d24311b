//! Runs handlers, so that none can hang, panic or be called wrongly without the model being told.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::task::JoinSet;

use super::clock::Clock;
use super::options::Options;
use crate::catalog::{Catalog, Tool};
use crate::registry::{Invocation, Registry};
use crate::schema::Validator;
use crate::text::head;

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

/// Both ends of a result that is too long, around a note that says so.
pub(super) fn capped(result: String, bytes: usize) -> String {
    if result.len() <= bytes {
        return result;
    }
    let (start, end) =
        (head(&result, bytes - bytes / 4), &result[result.ceil_char_boundary(result.len() - bytes / 4)..]);
    let left_out = result.len() - start.len() - end.len();
    format!(
        "{start}\n[{left_out} of this result's {} bytes are left out here. Ask for less to see them.]\n{end}",
        result.len()
    )
}

impl Toolbox {
    pub fn new(registry: Arc<Registry>, timeout: Duration) -> Self {
        let catalog = registry.catalog();
        Self { validators: catalog.tools().map(|_| OnceLock::new()).collect(), registry, catalog, timeout }
    }

    /// The result, or what the model is to be told in its place.
    pub async fn run(&self, call: Invocation, options: &Options, clock: &Clock) -> Result<String, String> {
        let name = &call.tool;
        // The turn has checked this too. Here is where it would do harm.
        let usable = |at: &usize| may_run(self.catalog.at(*at), call.agent(), options.planning);
        let at = self.catalog.position(name).filter(usable).ok_or_else(|| format!("you have no tool `{name}`"))?;
        let validator = self.validators[at].get_or_init(|| Validator::new(self.catalog.at(at).parameters.as_ref()));
        if let Some(fault) = validator.fault(&call.arguments) {
            return Err(format!("the call was not run: {fault}"));
        }
        let handler = Arc::clone(self.registry.handler(name).ok_or_else(|| format!("`{name}` has no handler"))?);
        if let Some(approver) = options.approver.as_ref().filter(|_| !self.catalog.at(at).is_read_only())
            && !clock.stopped_during(approver(call.clone())).await
        {
            return Err("the user did not allow this call, so it was not run. Do not try it another way".to_owned());
        }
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
