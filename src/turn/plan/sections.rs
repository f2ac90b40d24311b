//! Puts the assembly's sections, and those of the active tools' slots, into their places.
//!
//! In `auto` the provider must see an append-only conversation. So each section is told once, and a
//! change is told at the end.

use std::collections::BTreeMap;

use super::offer::Offer;
use super::prompts;
use super::revision::Revision;
use super::transcript::Transcript;
use crate::assembly::{Access, ChatPosition, DeskPosition, Section};
use crate::conversation::Role;
use crate::error::Result;
use crate::json::Json;
use crate::ledger::{Form, SectionMark};
use crate::mode::Mode;
use crate::text::head;
use crate::turn::request::Request;
use crate::wire::Reply;

const AVAILABILITY: &str = "toolsieve availability";
const HEAD_BYTES: usize = 60;

/// How much of a plan the provider has seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Seen {
    /// The opening is new.
    Nothing,
    Opening,
    /// An attempt has been sent, so nothing may be added but at the end.
    Everything,
}

/// What one call holds besides its transcript.
#[derive(Default)]
pub(super) struct Placed {
    pub system: Vec<String>,
    /// Items to insert, each group after so many items, in order.
    pub notes: Vec<(usize, Vec<Json>)>,
}

/// Places the sections of the next call.
pub(super) fn place(offer: &mut Offer, transcript: &mut Transcript, seen: Seen) -> Result<Placed> {
    let mut sections = active_sections(offer)?;
    let context = offer.request().context().clone();
    // There they are placed anew for each call, with no regard for a cache.
    if context.mode() == Mode::PerTurn {
        if context.signs() {
            append_new_ones(offer.request(), transcript, &mut sections, seen);
        }
        return Ok(place_all(offer.request(), transcript, &sections));
    }
    if seen == Seen::Nothing && offer.opening().form != Form::Untouched {
        let system = sections.iter().filter(|section| chat_position(section) == ChatPosition::System);
        offer.set_system(system.map(|section| (section.name().to_owned(), section.text().to_owned())).collect());
    }
    // What cannot be told now is told in a later request.
    if transcript.takes_a_note() {
        append_changes(offer, transcript, &sections, seen);
    }
    Ok(Placed { system: offer.opening().system.iter().map(|(_, text)| text.clone()).collect(), notes: Vec::new() })
}

/// The assembly's sections, those of the tools that the model has, and what it must know of its tools.
fn active_sections(offer: &Offer) -> Result<Vec<Section>> {
    let request = offer.request();
    let permitted = request.permitted();
    let mut sections = request.sections().to_vec();
    if let Some(registry) = &request.context().settings().routing.registry {
        let readable = request.context().for_rewrites(request.agent());
        for name in permitted.tools().filter(|tool| offer.is_shown(*tool)).map(|tool| request.name(tool)) {
            sections.extend(registry.slot(name).map(|slot| slot.section(name, &readable)).transpose()?.flatten());
        }
    }
    let is_forbidden = |tool: usize| permitted.access(tool) == Access::Forbidden;
    let Revision { added, removed } = offer.earlier_listing().map(|_| Revision::of(request)).unwrap_or_default();
    let lost =
        [request.names(&request.tools_where(|tool| is_forbidden(tool) && offer.is_shown(tool))), removed].concat();
    let is_unnamed = |tool: usize| offer.opening().unnamed.contains(request.name(tool)) || added.contains(&tool);
    let regained = request.tools_where(|tool| !is_forbidden(tool) && is_unnamed(tool));
    let lines = [
        (!lost.is_empty()).then(|| prompts::forbidden(&lost)),
        (!regained.is_empty()).then(|| prompts::permitted_again(&request.names(&regained))),
    ];
    sections.push(Section::new(AVAILABILITY, lines.into_iter().flatten().collect::<Vec<_>>().join("\n")));
    sections.retain(|section| !section.text().trim().is_empty() || !section.images.is_empty());
    sections.sort_by_key(|section| section.order);
    Ok(sections)
}

/// Reasoning of an earlier attempt is signed together with all before it, so a section that is new since then
/// goes to the end. Leaves in `sections` those that stay in their places.
fn append_new_ones(request: &Request, transcript: &mut Transcript, sections: &mut Vec<Section>, seen: Seen) {
    for section in sections.iter() {
        let is_new = transcript.mark_placed_section(section.name(), Some(mark_of(section)));
        if is_new && seen == Seen::Everything {
            transcript.append(note(request, section, None));
            transcript.mark_section(section.name(), Some(mark_of(section)));
        }
    }
    sections.retain(|section| !transcript.given_now().sections.contains_key(section.name()));
}

fn place_all(request: &Request, transcript: &Transcript, sections: &[Section]) -> Placed {
    let input = transcript.history().input_at;
    let is_shut = request.view().takes_only_results && !transcript.takes_a_note();
    let end = input.filter(|_| is_shut).map_or(transcript.len(), |at| at + 1);
    // In some formats the system prompt is an item too.
    let leading = request.view().messages.iter().take_while(|message| message.role == Role::System).count();
    let desk = request.context().options().desk.as_ref().map(|desk| desk.places.map(|place| leading + place));
    // After how many items, and in which order where that is the same; `None` for the system prompt.
    let place = |section: &Section| match desk {
        Some([instruction, intermediate, current]) => match section.desk {
            DeskPosition::System if section.images.is_empty() => None,
            DeskPosition::System | DeskPosition::Instruction => Some((instruction, 0)),
            DeskPosition::Intermediate => Some((intermediate, 1)),
            DeskPosition::CurrentDesk => Some((current, 2)),
        },
        None => match chat_position(section) {
            ChatPosition::System => None,
            ChatPosition::BeforeInput => Some((input.unwrap_or(end), 0)),
            ChatPosition::AfterInput => Some((input.map_or(end, |at| at + 1), 1)),
            ChatPosition::AfterIntermediate => Some((end, 2)),
        },
    };
    let mut ordered: Vec<_> = sections.iter().map(|section| (place(section), section)).collect();
    ordered.sort_by_key(|(place, _)| *place);
    let mut placed = Placed::default();
    for (place, section) in ordered {
        match place {
            Some((at, _)) => placed.notes.push((at.min(end), note(request, section, None))),
            None => placed.system.push(section.text().to_owned()),
        }
    }
    placed
}

/// Tells the model of each section that is new, has changed or no longer applies.
fn append_changes(offer: &Offer, transcript: &mut Transcript, sections: &[Section], seen: Seen) {
    let request = offer.request();
    let context = request.context();
    let at_opening = offer.opening().system.iter().map(|(name, text)| (name.clone(), Some(mark(text, ""))));
    let latest: BTreeMap<_, _> = at_opening.chain(transcript.history().given.sections.clone()).collect();
    let mut standing: BTreeMap<String, SectionMark> =
        latest.into_iter().filter_map(|(name, mark)| Some((name, mark?))).collect();
    // Until the provider has seen the user's message, there is room on both sides of it.
    let is_input_unseen = match seen {
        Seen::Nothing => context.is_user_turn() || !context.is_signed(),
        Seen::Opening => context.is_user_turn(),
        Seen::Everything => false,
    };
    let has_room = is_input_unseen && transcript.history().input_at.is_some();
    // In the tool loop of a stored conversation, a slot is rendered without the user's words.
    let is_blind = request.view().previous.is_some() && context.for_rewrites(None).input().is_empty();
    let (mut before_input, mut after_input, mut at_end) = (Vec::new(), Vec::new(), Vec::new());
    for section in sections {
        let now = mark_of(section);
        let before = standing.remove(section.name());
        let is_guess = is_blind && before.is_some() && section.is_slot;
        if before.as_ref() != Some(&now) && !is_guess {
            let place = match chat_position(section) {
                ChatPosition::BeforeInput if has_room => &mut before_input,
                ChatPosition::AfterInput if has_room => &mut after_input,
                _ => &mut at_end,
            };
            place.extend(note(request, section, before.as_ref()));
            transcript.mark_section(section.name(), Some(now));
        }
    }
    for (name, before) in standing {
        let withdrawal = Reply { text: prompts::withdrawn(&before.head), ..Reply::default() };
        at_end.extend(request.format().replies(request.wire(), &[withdrawal]));
        transcript.mark_section(&name, None);
    }
    if has_room {
        transcript.surround_input([before_input, after_input]);
    }
    transcript.append(at_end);
}

fn note(request: &Request, section: &Section, replaces: Option<&SectionMark>) -> Vec<Json> {
    let text = match request.context().options().desk {
        Some(_) => section.text().to_owned(),
        None => prompts::section(section.text(), replaces.map(|mark| mark.head.as_str())),
    };
    request.format().replies(request.wire(), &[Reply { text, images: section.images.clone(), ..Reply::default() }])
}

fn mark(text: &str, images: &str) -> SectionMark {
    let digest = blake3::hash(format!("{text}{images}").as_bytes()).to_hex()[..16].to_owned();
    SectionMark { digest, head: head(text.trim().lines().next().unwrap_or_default(), HEAD_BYTES).to_owned() }
}

fn mark_of(section: &Section) -> SectionMark {
    mark(section.text(), &section.images.iter().map(|image| image.url()).collect::<String>())
}

fn chat_position(section: &Section) -> ChatPosition {
    if section.chat == ChatPosition::System && !section.images.is_empty() {
        ChatPosition::BeforeInput
    } else {
        section.chat
    }
}
