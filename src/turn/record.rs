//! What a request's record says of its plan.

use super::plan::{BYTES_PER_TOKEN, Plan};
use crate::conversation::{Message, Role};
use crate::usage::{Layout, Picked, Record};

pub(super) fn describe(plan: &Plan, record: &mut Record) {
    let offer = plan.offer();
    record.tools = offer.tool_counts();
    record.tokens = offer.tokens();
    record.continued = offer.is_continued();
    record.reason = offer.opening().reason;
    record.layout = Some(layout(plan));
    // An earlier plan of the same request may have picked some of them too.
    for pick in plan.picks() {
        if record.picks.iter().all(|earlier| earlier.tool != pick.tool.name) {
            record.picks.push(Picked { tool: pick.tool.name.clone(), reason: pick.reason.kind().to_owned() });
        }
    }
}

/// The request's place in the provider's cache.
pub(super) fn layout(plan: &Plan) -> Layout {
    let request = plan.request();
    let view = request.view();
    let answered = view.messages.iter().rposition(|message| message.role == Role::Assistant);
    // One answer may be several items.
    let before_answer = |end| view.messages[..end].iter().rposition(|message| message.role != Role::Assistant);
    let fresh = &view.messages[answered.and_then(before_answer).map_or(0, |at| at + 1)..];
    let fresh = fresh.iter().filter(|message| answered.is_some() || message.role != Role::System);

    let opening = plan.offer().opening();
    let mut digest = blake3::Hasher::new();
    digest.update(request.catalog().digest.as_bytes()).update(&[opening.form as u8, opening.route as u8]);
    opening.rounds.iter().flatten().for_each(|name| _ = digest.update(name.as_bytes()));
    let appended = plan.transcript().given_now().tools.iter().filter_map(|name| request.tools().position(name));
    Layout {
        catalog: request.context().catalog().digest.clone(),
        opening: hex::encode(&digest.finalize().as_bytes()[..8]),
        rest: view.system.len() / BYTES_PER_TOKEN + view.messages.iter().map(tokens).sum::<usize>(),
        fresh: fresh.map(tokens).sum(),
        appended: request.wire().toolset.lean_tokens(appended),
        under_way: answered.is_some() || view.previous.is_some(),
        caches: plan.conditions().forecast.caches,
    }
}

fn tokens(message: &Message) -> usize {
    /// The marks around a message or a call.
    const FRAME: usize = 4;
    let calls = message.calls.iter().map(|call| FRAME + (call.name.len() + call.arguments.len()) / BYTES_PER_TOKEN);
    FRAME + message.text.len() / BYTES_PER_TOKEN + calls.sum::<usize>()
}
