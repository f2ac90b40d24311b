//! Threads, in which the provider keeps a conversation with its tools.
//!
//! A thread that we created holds our tools, so it must never be continued without us. The client therefore gets
//! each answer's id with a mark. Sent to the provider as it is, that id names no thread, and the client starts anew.

use crate::json::{Object, object};
use crate::wire::Thread;

const MARK: &str = "_sieved";
const PREVIOUS: &str = "previous_message_id";

/// The thread of a request, if we can follow it, and the provider's id for the answer that it continues.
pub(super) fn read(body: &Object) -> (Option<Thread>, Option<String>) {
    let thread = body.open("thread");
    match (&*thread.text("type"), thread.text(PREVIOUS).strip_suffix(MARK)) {
        ("create", _) => (Some(Thread::Created), None),
        ("continue", Some(id)) => (Some(Thread::Continued), Some(id.to_owned())),
        _ => (None, None),
    }
}

/// `body` as one that continues the answer `id`. The provider refuses it with tools or a system prompt.
pub(super) fn continuing(body: Object, id: &str) -> Object {
    let thread = body.open("thread").with(PREVIOUS, id);
    body.without("tools").with("thread", thread)
}

pub(super) fn marked(message: Object) -> Object {
    let id = format!("{}{MARK}", message.text("id"));
    message.with("id", id)
}

/// Cache diagnostics name an earlier answer too.
pub(super) fn unmark_diagnostics(body: &mut Object) {
    let diagnostics = body.open("diagnostics");
    if let Some(id) = diagnostics.text(PREVIOUS).strip_suffix(MARK) {
        body.set("diagnostics", diagnostics.with(PREVIOUS, id));
    }
}

pub(super) fn as_lost(body: Object) -> Object {
    let error = body.open("error").with("details", object! {"error_code": "thread_not_found"});
    body.with("error", error)
}
