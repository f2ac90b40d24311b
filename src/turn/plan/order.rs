//! Puts our notes where the provider accepts them, with the same result each time that they are sent.

use super::prompts;
use crate::conversation::Role;
use crate::json::Json;
use crate::wire::Format;

/// `items`, among which the `ours` may have moved or joined a neighbour. Where roles have to alternate, no message of
/// the user's follows another or a result through our doing.
pub(super) fn arrange(format: &dyn Format, items: Vec<Json>, ours: &[&Json], alternates: bool) -> Vec<Json> {
    if ours.is_empty() || !alternates && !format.system_precedes_answer() {
        return items;
    }
    let role = |item: &Json| format.read_item(item).role;
    let (mut arranged, mut follows_ours) = (Vec::<Json>::new(), false);
    for item in items {
        let is_ours = ours.contains(&&item);
        let touches_ours = std::mem::replace(&mut follows_ours, is_ours) || is_ours;
        if !touches_ours || role(&item) != Role::User {
            arranged.push(item);
            continue;
        }
        // The client's system messages stay last, directly before the answer that they are for.
        let mut earlier = arranged.iter().map(role).enumerate().rev();
        let neighbour = earlier.find(|(_, role)| !is_ours || *role != Role::System);
        let Some((at, earlier @ (Role::User | Role::Tool))) = neighbour else {
            arranged.push(item);
            continue;
        };
        follows_ours &= at + 1 == arranged.len();
        if alternates && earlier == Role::Tool && !is_ours {
            // The client took our result's call for an answer in words.
            arranged.extend([format.assistant_text(prompts::UNFINISHED), item]);
        } else if let Some(joined) = alternates.then(|| format.joined(&arranged[at], &item)).flatten() {
            arranged[at] = joined;
        } else {
            arranged.insert(at + 1, item);
        }
    }
    arranged
}

/// Adds instructions before the conversation's own items: after the client's, and after results that are owed.
pub(super) fn open_with(format: &dyn Format, items: &mut Vec<Json>, text: &str) {
    let leading = items.iter().take_while(|item| matches!(format.read_item(item).role, Role::System | Role::Tool));
    items.insert(leading.count(), format.system_text(text));
}
