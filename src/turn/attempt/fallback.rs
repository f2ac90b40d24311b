//! Tells a refusal that our rewrite may have caused from one that is the client's to see.

use crate::ledger::{Reset, Route};
use crate::turn::plan::{Plan, Start};
use crate::usage::Fallback;
use crate::wire::Refusal;

/// `is_edited` is whether we sent other than the client did.
pub(in crate::turn) fn fallback_for(plan: &Plan, refusal: Refusal, is_edited: bool) -> Option<Fallback> {
    let context = plan.request().context();
    // The one signature of an answer may have been on a call that the client never saw.
    let is_signable = context.has_reasoning() || context.called().next().is_some();
    if refusal.is_final {
        None
    } else if refusal.native_route && plan.offer().route() == Route::Native {
        Some(Fallback::NativeRoute)
    } else if refusal.signatures && is_signable {
        Some(Fallback::Signatures)
    } else {
        is_edited.then_some(Fallback::Original)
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
    }
}
