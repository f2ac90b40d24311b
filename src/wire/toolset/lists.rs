//! The lists of tools as the client laid them out, and as they go upstream.

use std::sync::Arc;

use super::entry::{Entry, MARKER};
use super::listing::{Listing, Place, Places};
use crate::catalog::Catalog;
use crate::json::{Json, Object};

/// What an entry of a tools list is.
pub(crate) enum Shape {
    /// A plain function, which may be omitted.
    Function {
        /// The member that holds the definition, unless the entry itself does.
        wrapper: Option<&'static str>,
        /// A dot steps into an object.
        schema_key: &'static str,
        /// Whether unreachable definitions may go.
        prune: bool,
    },
    /// More entries, under `key`.
    Group { key: &'static str, namespace: Option<String> },
    /// The end of what is to be cached, as an entry of its own.
    Marker,
    /// Anything else, which always stays.
    Other,
}

pub(crate) type Shapes<'a> = &'a dyn Fn(&Object) -> Shape;

pub(super) enum Slot {
    /// By its position in the catalog.
    Tool(usize),
    Unmanaged {
        entry: Json,
        label: String,
    },
    Group {
        shell: Object,
        key: &'static str,
        slots: Vec<Slot>,
    },
    Marker(Json),
    /// Where our own tools go.
    Helpers,
}

/// The entries that are no plain functions, and always stay.
#[derive(Default)]
pub(crate) struct Unmanaged {
    pub count: usize,
    pub tokens: usize,
    /// Of those that have one.
    pub names: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Toolset {
    pub sources: Vec<Json>,
    pub catalog: Catalog,
    /// One for each tool of the catalog.
    pub entries: Vec<Arc<Entry>>,
    /// Of the simplified tools, wherever the client put its cache markers.
    pub digest: [u8; 32],
    pub tokens: usize,
    pub listing: Arc<Listing>,
    pub listing_digest: String,
    pub unmanaged: Unmanaged,
    pub(super) lists: Vec<Vec<Slot>>,
}

/// The tools to put into one upstream request.
#[derive(Default)]
pub(crate) struct Declaration<'a> {
    /// For each tool that is declared, the round in which it was: later rounds stand later.
    pub rounds: &'a [Option<usize>],
    pub helpers: &'a [Json],
    /// They stand before the client's tools, instead of after those of the first round.
    pub helpers_first: bool,
    /// Tools to declare outside the cached prefix.
    pub deferred: &'a [usize],
    /// The order to keep, where it is no longer the client's.
    pub order: Option<&'a Listing>,
}

impl Toolset {
    /// Stands for these tools as the model gets them, in whatever order.
    pub fn digest_of(&self, tools: impl IntoIterator<Item = usize>) -> String {
        format!("{:032x}", tools.into_iter().fold(0, |sum: u128, tool| sum.wrapping_add(self.entries[tool].digest)))
    }

    /// Of these tools, simplified.
    pub fn lean_tokens(&self, tools: impl IntoIterator<Item = usize>) -> usize {
        tools.into_iter().map(|tool| self.entries[tool].lean_tokens).sum()
    }

    /// Every entry, simplified, with its marker where it was. `order` replaces the client's.
    pub fn simplified(&self, order: Option<&Listing>) -> Vec<Vec<Json>> {
        let rounds = vec![Some(0); self.entries.len()];
        self.render_all(&Declaration { rounds: &rounds, order, ..Declaration::default() }, Keep::Markers)
    }

    pub fn trimmed(&self, declaration: &Declaration) -> Vec<Vec<Json>> {
        let mut lists = self.render_all(declaration, Keep::Others);
        if let Some((list, slots)) = lists.iter_mut().zip(&self.lists).next() {
            self.move_markers(slots, list);
            let mut deferred: Vec<&Entry> = declaration.deferred.iter().map(|&at| &*self.entries[at]).collect();
            if let Some(places) = declaration.order.map(Listing::places) {
                deferred.sort_by_cached_key(|entry| places.of_tool(entry.tool.name()));
            }
            list.extend(deferred.iter().map(|entry| entry.deferred().clone()));
        }
        lists
    }

    /// Just these tools, each inside its group.
    pub fn only(&self, positions: &[usize]) -> Vec<Json> {
        let mut rounds = vec![None; self.entries.len()];
        positions.iter().for_each(|&position| rounds[position] = Some(0));
        self.render_all(&Declaration { rounds: &rounds, ..Declaration::default() }, Keep::Nothing).concat()
    }

    /// The entry of a tool whose format has no wrapper, under another name.
    pub(in crate::wire) fn renamed(&self, tool: usize, name: &str) -> Json {
        self.entries[tool].lean.open().with("name", name).into()
    }

    fn render_all(&self, declaration: &Declaration, keep: Keep) -> Vec<Vec<Json>> {
        let places = declaration.order.map(Listing::places);
        self.lists.iter().map(|slots| self.render(slots, declaration, places.as_ref(), keep)).collect()
    }

    fn render(&self, slots: &[Slot], declaration: &Declaration, places: Option<&Places>, keep: Keep) -> Vec<Json> {
        let (mut out, mut is_marked) = (Vec::new(), false);
        for slot in slots {
            let is_first = declaration.helpers_first && matches!(slot, Slot::Helpers);
            let place = places.map(|all| self.place(slot, all));
            let mut add = |round: usize, entry: Json| out.push(((!is_first, round, place), entry));
            match slot {
                Slot::Tool(position) => {
                    let Some(round) = declaration.rounds[*position] else { continue };
                    let Entry { lean, marker, .. } = &*self.entries[*position];
                    match marker.as_ref().filter(|_| keep == Keep::Markers) {
                        Some(marker) => add(round, lean.open().with(MARKER, marker).into()),
                        None => add(round, lean.clone()),
                    }
                }
                Slot::Unmanaged { entry, .. } if keep != Keep::Nothing => add(0, entry.clone()),
                Slot::Unmanaged { .. } => {}
                Slot::Marker(marker) => match keep {
                    Keep::Markers => add(0, marker.clone()),
                    // One marker covers all of a trimmed list. The first asks for the longest time.
                    Keep::Others if !std::mem::replace(&mut is_marked, true) => add(usize::MAX, marker.clone()),
                    Keep::Others | Keep::Nothing => {}
                },
                Slot::Helpers => declaration.helpers.iter().for_each(|helper| add(0, helper.clone())),
                Slot::Group { shell, key, slots } => {
                    let inner = self.render(slots, declaration, places, keep);
                    let mut group = shell.clone().with(key, inner.clone());
                    if inner.is_empty() {
                        group.remove(key);
                    }
                    // A nameless group may hold built-in tools beside its functions.
                    if !inner.is_empty() || keep != Keep::Nothing && !group.is_empty() && !group.has("name") {
                        add(0, group.into());
                    }
                }
            }
        }
        out.sort_by_key(|(order, _)| *order);
        out.into_iter().map(|(_, entry)| entry).collect()
    }

    fn place(&self, slot: &Slot, places: &Places) -> Place {
        match slot {
            Slot::Tool(position) => places.of_tool(self.entries[*position].tool.name()),
            Slot::Unmanaged { label, .. } => places.of_other(label),
            Slot::Group { slots, .. } => slots.iter().map(|slot| self.place(slot, places)).min().unwrap_or_default(),
            Slot::Marker(_) | Slot::Helpers => Places::LAST,
        }
    }

    /// Puts all the list's cache markers, in their order, on its last entries that can bear one.
    fn move_markers(&self, slots: &[Slot], list: &mut [Json]) {
        if !slots.iter().any(|slot| matches!(slot, Slot::Tool(tool) if self.entries[*tool].marker.is_some())) {
            return;
        }
        let marker = |slot: &Slot| match slot {
            Slot::Tool(tool) => self.entries[*tool].marker.clone(),
            Slot::Unmanaged { entry, .. } => entry.open().remove(MARKER),
            Slot::Group { .. } | Slot::Marker(_) | Slot::Helpers => None,
        };
        let mut markers: Vec<Json> = slots.iter().filter_map(marker).collect();
        for entry in list.iter_mut().rev().filter(|entry| entry.is_object()) {
            let mut opened = entry.open().without(MARKER);
            if opened.flag("defer_loading") != Some(true)
                && let Some(marker) = markers.pop()
            {
                opened.set(MARKER, marker);
            }
            *entry = opened.into();
        }
    }
}

/// What is rendered besides the declared tools.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Nothing,
    Others,
    /// The other entries, and the tools' markers.
    Markers,
}
