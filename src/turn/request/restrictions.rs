//! A request that puts tools out of the model's reach fails where that cannot be enforced.

use super::scoped::Request;
use crate::catalog::Tool;
use crate::fault::Fault;
use crate::helpers::has_name_clash;
use crate::registry::Registry;
use crate::text::head;
use crate::turn::options::{AgentChoice, Options};
use crate::untrimmed::Untrimmed;
use crate::wire::Obstacle;

/// Built-in, custom and deferred tools always stay in a request, so one of `names` that must not stay fails it.
pub(in crate::turn) fn check_unmanaged(
    names: &[String],
    options: &Options,
    registry: Option<&Registry>,
) -> Result<(), Fault> {
    for name in names {
        let mut tool = Tool::new(name, "");
        registry.into_iter().for_each(|registry| registry.annotate(&mut tool));
        let fault = if options.planning && !tool.is_read_only() {
            "the registry does not mark it read-only"
        } else if options.agent != AgentChoice::None && tool.agent().is_some() {
            "the registry gives it to one agent"
        } else {
            continue;
        };
        return Err(Fault::Unenforceable(format!("`{}` cannot be left out, and {fault}", head(name, 100))));
    }
    Ok(())
}

/// Forbidding a tool takes an answer whose calls we can check, and a model that can be asked again.
pub(in crate::turn) fn check_enforceable(request: &Request) -> Result<(), Fault> {
    let forbids = !request.permitted().is_everything();
    match request.view().obstacle {
        Some(Obstacle::NoRetry(reason)) if forbids || request.context().settings().text_tools => {
            Err(Fault::unenforceable(reason))
        }
        _ if forbids && has_name_clash(request.tools()) => Err(Fault::unenforceable(Untrimmed::NameClash)),
        _ => Ok(()),
    }
}
