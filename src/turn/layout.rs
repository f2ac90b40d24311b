//! What a record says of a request's place in the provider's cache.

use super::plan::Plan;
use crate::conversation::{Message, Role};
use crate::usage::Layout;

/// Counting tokens would cost a request more than all else that we do to it.
const BYTES_PER_TOKEN: usize = 4;

impl Plan {
    pub fn layout(&self) -> Layout {
        let view = &self.request.view;
        let answered = view.messages.iter().rposition(|message| message.role == Role::Assistant);
        // One answer may be several items.
        let before_answer = |end| view.messages[..end].iter().rposition(|message| message.role != Role::Assistant);
        let fresh = &view.messages[answered.and_then(before_answer).map_or(0, |at| at + 1)..];
        let fresh = fresh.iter().filter(|message| answered.is_some() || message.role != Role::System);

        let mut opening = blake3::Hasher::new();
        opening.update(self.known.digest.as_bytes()).update(&[self.opening.form as u8, self.opening.route as u8]);
        self.opening.rounds.iter().flatten().for_each(|name| _ = opening.update(name.as_bytes()));
        let appended = self.splice.given.tools.iter().filter_map(|name| self.catalog().position(name));
        Layout {
            catalog: self.case.known.digest.clone(),
            opening: hex::encode(&opening.finalize().as_bytes()[..8]),
            rest: view.system.len() / BYTES_PER_TOKEN + view.messages.iter().map(tokens).sum::<usize>(),
            fresh: fresh.map(tokens).sum(),
            appended: appended.map(|tool| self.known.toolset.entries[tool].lean_tokens).sum(),
            under_way: answered.is_some() || view.previous.is_some(),
            caches: self.case.caches(),
        }
    }
}

fn tokens(message: &Message) -> usize {
    /// The marks around a message or a call.
    const FRAME: usize = 4;
    let calls = message.calls.iter().map(|call| FRAME + (call.name.len() + call.arguments.len()) / BYTES_PER_TOKEN);
    FRAME + message.text.len() / BYTES_PER_TOKEN + calls.sum::<usize>()
}
