//! Tells a refusal that our rewrite may have caused from one that is the client's to see.

use super::callee::Callee;
use crate::ledger::{Reset, Route};
use crate::turn::plan::{Plan, Start};
use crate::usage::Fallback;
use crate::wire::Refusal;

/// `edited` is the size of the body that we sent, unless that was the client's own.
pub(in crate::turn) fn fallback_for(plan: &Plan, refusal: &Refusal, edited: Option<usize>) -> Option<Fallback> {
    let context = plan.request().context();
    let has_grown = edited.is_some_and(|bytes| bytes > context.bytes().len());
    // The one signature of an answer may have been on a call that the client never saw.
    let is_signable = context.has_reasoning()
        || context.called().next().is_some()
        || context.messages().iter().any(|message| message.by_reference);
    if refusal.is_final || refusal.is_too_large && !has_grown {
        None
    } else if refusal.native_route && plan.offer().route() == Route::Native {
        Some(Fallback::NativeRoute)
    } else if refusal.signatures && is_signable {
        Some(Fallback::Signatures)
    } else {
        edited.map(|_| Fallback::Original)
    }
}

/// The tool that the provider stopped a call to, where we had left it out and the model may have it.
pub(super) fn undeclared_tool(plan: &Plan, refusal: &Refusal) -> Option<usize> {
    match Callee::of(plan, refusal.undeclared.as_deref()?) {
        Callee::Tool(tool) => Some(tool).filter(|tool| plan.request().permitted().contains(*tool)),
        Callee::NeedTool | Callee::UseTool | Callee::Unmanaged | Callee::Unknown => None,
    }
}

/// The start of the plan that replaces `plan`. `wanted` are the tools that the model has asked for so far.
pub(super) fn start_after(plan: &Plan, fallback: Fallback, wanted: &[String]) -> Start {
    let context = plan.request().context();
    // Any new opening voids what was signed under the one before.
    let voids = context.is_signed() && context.latest_entry().is_some();
    Start {
        agent: plan.request().agent().map(str::to_owned),
        wanted: wanted.to_vec(),
        reset: Some(if voids || fallback == Fallback::Signatures { Reset::Unsigned } else { Reset::Plain }),
        fallback: Some(fallback),
        ..Start::default()
    }
}
