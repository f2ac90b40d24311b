//! Puts the assembly's sections, and those of the active tools' slots, into their places.
//!
//! In `auto` the provider must see an append-only conversation. So each section is told once, and a
//! change is told at the end.

use std::collections::BTreeMap;

use super::plan::Plan;
use super::words;
use crate::assembly::{Access, ChatPosition, DeskPosition, Section};
use crate::conversation::Role;
use crate::error::Result;
use crate::json::Json;
use crate::ledger::{Form, Told};
use crate::text::head;
use crate::wire::Reply;

const AVAILABILITY: &str = "toolsieve availability";
const HEAD_BYTES: usize = 60;

/// What one call holds besides the history and the splice.
#[derive(Default)]
pub(super) struct Layout {
    pub system: Vec<String>,
    /// Items to insert, each group after so many items, in order.
    pub notes: Vec<(usize, Vec<Json>)>,
}

fn told(text: &str, images: &str) -> Told {
    let digest = blake3::hash(format!("{text}{images}").as_bytes()).to_hex()[..16].to_owned();
    Told { digest, head: head(text.trim().lines().next().unwrap_or_default(), HEAD_BYTES).to_owned() }
}

fn told_of(section: &Section) -> Told {
    told(section.text(), &section.images.iter().map(|image| image.url()).collect::<String>())
}

fn chat_position(section: &Section) -> ChatPosition {
    if section.chat == ChatPosition::System && !section.images.is_empty() {
        ChatPosition::BeforeInput
    } else {
        section.chat
    }
}

impl Plan {
    /// The sections of the next call.
    fn sections(&self) -> Result<Vec<Section>> {
        let mut sections = self.assembly.sections().to_vec();
        if let Some(registry) = &self.case.settings().registry {
            let context = self.case.context(self.opening.agent.as_deref());
            for name in self.names(&self.tools_where(|tool| self.is_shown(tool) && self.is_permitted(tool))) {
                sections.extend(registry.slot(name).map(|slot| slot.section(name, &context)).transpose()?.flatten());
            }
        }
        let is_forbidden = |tool: usize| self.assembly.access[tool] == Access::Forbidden;
        let lost = self.tools_where(|tool| is_forbidden(tool) && self.is_shown(tool));
        let regained = self.tools_where(|tool| !is_forbidden(tool) && self.opening.unnamed.contains(self.name(tool)));
        let lines = [
            (!lost.is_empty()).then(|| words::forbidden(&self.names(&lost))),
            (!regained.is_empty()).then(|| words::permitted_again(&self.names(&regained))),
        ];
        sections.push(Section::new(AVAILABILITY, lines.into_iter().flatten().collect::<Vec<_>>().join("\n")));
        sections.retain(|section| !section.text().trim().is_empty() || !section.images.is_empty());
        sections.sort_by_key(|section| section.order);
        Ok(sections)
    }

    fn note(&self, section: &Section, replaces: Option<&Told>) -> Vec<Json> {
        let text = match self.case.inbound.options.desk {
            Some(_) => section.text().to_owned(),
            None => words::section(section.text(), replaces.map(|told| told.head.as_str())),
        };
        self.request
            .format
            .replies(&self.request, &[Reply { text, images: section.images.clone(), ..Reply::default() }])
    }

    pub fn tell(&mut self) -> Result<Layout> {
        let sections = self.sections()?;
        if self.is_volatile() {
            let sections = if self.case.signs() { self.hold_in_place(sections) } else { sections };
            return Ok(self.place_all(&sections));
        }
        if self.opens && !self.sent && self.opening.form != Form::Untouched {
            let system = sections.iter().filter(|section| chat_position(section) == ChatPosition::System);
            self.opening.system =
                system.map(|section| (section.name().to_owned(), section.text().to_owned())).collect();
        }
        // An answer that is being continued must stay last.
        if self.sent || self.request.view.messages.last().is_none_or(|last| last.role != Role::Assistant) {
            self.tell_changes(&sections);
        }
        Ok(Layout { system: self.opening.system.iter().map(|(_, text)| text.clone()).collect(), notes: Vec::new() })
    }

    /// Reasoning of an earlier attempt is signed together with all before it, so a section that is new
    /// since then goes to the end. Returns those that stay in their places.
    fn hold_in_place(&mut self, mut sections: Vec<Section>) -> Vec<Section> {
        for section in &sections {
            let (name, told) = (section.name().to_owned(), Some(told_of(section)));
            if self.history.given.sections.insert(name.clone(), told.clone()).is_none() && self.sent {
                let note = self.note(section, None);
                self.splice.before.extend(note);
                self.splice.given.sections.insert(name, told);
            }
        }
        sections.retain(|section| !self.splice.given.sections.contains_key(section.name()));
        sections
    }

    fn place_all(&self, sections: &[Section]) -> Layout {
        let (input, end) = (self.history.input_at, self.history.items.len() + self.splice.before.len());
        // In some formats the system prompt is an item too.
        let leading = self.request.view.messages.iter().take_while(|message| message.role == Role::System).count();
        let places = self.case.inbound.options.desk.as_ref().map(|desk| desk.places.map(|place| leading + place));
        let place = |section: &Section| match places {
            Some(places) => match section.desk {
                DeskPosition::System if section.images.is_empty() => None,
                DeskPosition::System | DeskPosition::Instruction => Some((places[0], 0)),
                DeskPosition::Intermediate => Some((places[1], 1)),
                DeskPosition::CurrentDesk => Some((places[2], 2)),
            },
            None => match chat_position(section) {
                ChatPosition::System => None,
                ChatPosition::BeforeInput => Some((input.unwrap_or(end), 0)),
                ChatPosition::AfterInput => Some((input.map_or(end, |at| at + 1), 1)),
                ChatPosition::AfterIntermediate => Some((end, 2)),
            },
        };
        let mut placed: Vec<_> = sections.iter().map(|section| (place(section), section)).collect();
        placed.sort_by_key(|(place, _)| *place);
        let mut layout = Layout::default();
        for (place, section) in placed {
            match place {
                Some((at, _)) => layout.notes.push((at.min(end), self.note(section, None))),
                None => layout.system.push(section.text().to_owned()),
            }
        }
        layout
    }

    fn tell_changes(&mut self, sections: &[Section]) {
        let at_opening = self.opening.system.iter().map(|(name, text)| (name.clone(), Some(told(text, ""))));
        let latest: BTreeMap<_, _> = at_opening.chain(self.history.given.sections.clone()).collect();
        let mut standing: BTreeMap<String, Told> =
            latest.into_iter().filter_map(|(name, told)| Some((name, told?))).collect();
        // Until the provider has seen the user's message, there is room on both sides of it.
        let is_unseen = self.case.is_user_turn() || self.opens && !self.case.is_signed();
        let has_room = !self.sent && is_unseen && self.history.input_at.is_some();
        // In the tool loop of a stored conversation, a slot is rendered without the user's words.
        let is_blind = self.request.view.previous.is_some() && self.case.context(None).input().is_empty();
        let (mut around_input, mut at_end, mut changes) = ([Vec::new(), Vec::new()], Vec::new(), BTreeMap::new());
        for section in sections {
            let (now, before) = (told_of(section), standing.remove(section.name()));
            let is_guess = is_blind && before.is_some() && section.is_slot;
            if before.as_ref() != Some(&now) && !is_guess {
                let place = match chat_position(section) {
                    ChatPosition::BeforeInput if has_room => &mut around_input[0],
                    ChatPosition::AfterInput if has_room => &mut around_input[1],
                    _ => &mut at_end,
                };
                place.extend(self.note(section, before.as_ref()));
                changes.insert(section.name().to_owned(), Some(now));
            }
        }
        for (name, before) in standing {
            at_end.extend(
                self.request
                    .format
                    .replies(&self.request, &[Reply { text: words::withdrawn(&before.head), ..Reply::default() }]),
            );
            changes.insert(name, None);
        }
        if has_room {
            self.history.surround_input(&around_input);
            self.splice.around_input = around_input;
        }
        self.splice.before.extend(at_end);
        self.history.given.sections.extend(changes.clone());
        self.splice.given.sections.extend(changes);
    }
}
