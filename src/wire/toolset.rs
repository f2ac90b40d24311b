//! A request's tools in their own layout, with every entry prepared once for later requests.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::catalog::{Catalog, Tool};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Object};
use crate::{schema, text};

const MARKER: &str = "cache_control";

/// What an entry of a tools list is.
pub(crate) enum Shape {
    /// A plain function, which may be omitted.
    Function {
        /// The member that holds the definition, unless the entry itself does.
        wrapper: Option<&'static str>,
        schema_key: &'static str,
        /// Whether unreachable definitions may go.
        prune: bool,
    },
    /// More entries, under `key`.
    Group { key: &'static str, namespace: Option<String> },
    /// Anything else, which always stays.
    Other,
}

pub(crate) type Shapes<'a> = &'a dyn Fn(&Object) -> Shape;

pub(crate) struct Entry {
    /// Simplified, and without its cache marker.
    lean: Json,
    /// The same in no particular format, for a note.
    pub definition: Json,
    pub namespace: Option<String>,
    pub lean_tokens: usize,
    deferred: OnceLock<Json>,
}

impl Entry {
    fn deferred(&self) -> &Json {
        self.deferred.get_or_init(|| self.lean.open().with("defer_loading", true).into())
    }
}

enum Slot {
    Tool {
        position: usize,
        marker: Option<Json>,
    },
    Unmanaged(Json),
    Group {
        shell: Object,
        key: &'static str,
        slots: Vec<Slot>,
    },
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
    pub entries: Vec<Entry>,
    /// Of the simplified tools, wherever the client put its cache markers.
    pub digest: [u8; 32],
    pub tokens: usize,
    pub unmanaged: Unmanaged,
    lists: Vec<Vec<Slot>>,
}

/// The tools to put into one upstream request.
pub(crate) struct Declaration<'a> {
    /// For each tool that is declared, the round in which it was: later rounds stand later.
    pub rounds: &'a [Option<usize>],
    pub helpers: &'a [Json],
    /// Tools to declare outside the cached prefix.
    pub deferred: &'a [usize],
}

impl Toolset {
    /// `descriptions` replace those of the tools that they name.
    pub fn new(shapes: Shapes, sources: &[Json], descriptions: &BTreeMap<String, String>) -> Result<Self> {
        if sources.iter().any(|list| list.depth() > schema::MAX_DEPTH) {
            return Err(Error::new(
                ErrorKind::Tools,
                format!("the tools nest deeper than {} levels", schema::MAX_DEPTH),
            ));
        }
        let sources: Vec<Json> = sources.iter().map(Json::detached).collect();
        let mut reader = Reader {
            shapes,
            descriptions,
            tools: Vec::new(),
            entries: Vec::new(),
            unmanaged: Unmanaged::default(),
            has_helpers: false,
        };
        let lists = sources.iter().map(|list| reader.read(list, None)).collect();
        let mut digest = blake3::Hasher::new();
        for entry in &reader.entries {
            digest.update(entry.definition.as_str().as_bytes());
        }
        Ok(Self {
            catalog: Catalog::new(reader.tools)?,
            entries: reader.entries,
            digest: digest.finalize().into(),
            tokens: sources.iter().map(|list| text::tokens(list.compact().as_str())).sum(),
            unmanaged: reader.unmanaged,
            sources,
            lists,
        })
    }

    /// Of these tools, simplified.
    pub fn lean_tokens(&self, tools: impl IntoIterator<Item = usize>) -> usize {
        tools.into_iter().map(|tool| self.entries[tool].lean_tokens).sum()
    }

    /// Every entry, simplified, with its marker where it was.
    pub fn simplified(&self) -> Vec<Vec<Json>> {
        let rounds = vec![Some(0); self.entries.len()];
        let declaration = Declaration { rounds: &rounds, helpers: &[], deferred: &[] };
        self.lists.iter().map(|slots| self.render(slots, &declaration, Keep::Markers)).collect()
    }

    pub fn trimmed(&self, declaration: &Declaration) -> Vec<Vec<Json>> {
        let mut lists: Vec<_> = self.lists.iter().map(|slots| self.render(slots, declaration, Keep::Others)).collect();
        if let Some((list, slots)) = lists.iter_mut().zip(&self.lists).next() {
            move_markers(slots, list);
            list.extend(declaration.deferred.iter().map(|&at| self.entries[at].deferred().clone()));
        }
        lists
    }

    /// Just these tools, each inside its group.
    pub fn only(&self, positions: &[usize]) -> Vec<Json> {
        let mut rounds = vec![None; self.entries.len()];
        positions.iter().for_each(|&position| rounds[position] = Some(0));
        let declaration = Declaration { rounds: &rounds, helpers: &[], deferred: &[] };
        self.lists.iter().flat_map(|slots| self.render(slots, &declaration, Keep::Nothing)).collect()
    }

    fn render(&self, slots: &[Slot], declaration: &Declaration, keep: Keep) -> Vec<Json> {
        let mut out = Vec::new();
        for slot in slots {
            match slot {
                Slot::Tool { position, marker } => {
                    let Some(round) = declaration.rounds[*position] else { continue };
                    let lean = &self.entries[*position].lean;
                    out.push(match marker.as_ref().filter(|_| keep == Keep::Markers) {
                        Some(marker) => (round, lean.open().with(MARKER, marker).into()),
                        None => (round, lean.clone()),
                    });
                }
                Slot::Unmanaged(entry) if keep != Keep::Nothing => out.push((0, entry.clone())),
                Slot::Unmanaged(_) => {}
                Slot::Helpers => out.extend(declaration.helpers.iter().map(|helper| (0, helper.clone()))),
                Slot::Group { shell, key, slots } => {
                    let inner = self.render(slots, declaration, keep);
                    let mut group = shell.clone().with(key, inner.clone());
                    if inner.is_empty() {
                        group.remove(key);
                    }
                    // A nameless group may hold built-in tools beside its functions.
                    if !inner.is_empty() || keep != Keep::Nothing && !group.is_empty() && !group.has("name") {
                        out.push((0, group.into()));
                    }
                }
            }
        }
        out.sort_by_key(|(round, _)| *round);
        out.into_iter().map(|(_, entry)| entry).collect()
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

/// Puts all the list's cache markers, in their order, on its last entries that can bear one.
fn move_markers(slots: &[Slot], list: &mut [Json]) {
    if !slots.iter().any(|slot| matches!(slot, Slot::Tool { marker: Some(_), .. })) {
        return;
    }
    let mut markers: Vec<Json> = (slots.iter())
        .filter_map(|slot| match slot {
            Slot::Tool { marker, .. } => marker.clone(),
            Slot::Unmanaged(entry) => entry.open().remove(MARKER),
            _ => None,
        })
        .collect();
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

struct Reader<'a> {
    shapes: Shapes<'a>,
    descriptions: &'a BTreeMap<String, String>,
    tools: Vec<Tool>,
    entries: Vec<Entry>,
    unmanaged: Unmanaged,
    has_helpers: bool,
}

impl Reader<'_> {
    fn read(&mut self, list: &Json, namespace: Option<&str>) -> Vec<Slot> {
        let before = self.tools.len();
        let mut slots: Vec<Slot> = list.items().iter().map(|entry| self.slot(entry, namespace)).collect();
        if !self.has_helpers && namespace.is_none() && self.tools.len() > before {
            self.has_helpers = true;
            slots.push(Slot::Helpers);
        }
        slots
    }

    fn slot(&mut self, original: &Json, namespace: Option<&str>) -> Slot {
        let entry = original.compact().open();
        match (self.shapes)(&entry) {
            Shape::Function { wrapper, schema_key, prune } => {
                let definition = wrapper.map_or_else(|| entry.clone(), |key| entry.open(key));
                let managed = definition.flag("defer_loading").or(entry.flag("defer_loading")) == Some(true)
                    || entry.has("allowed_callers");
                if !managed && !definition.text("name").is_empty() {
                    return self.function(entry, wrapper, schema_key, prune, namespace);
                }
            }
            Shape::Group { key, namespace } if !entry.items(key).is_empty() => {
                let slots = entry.get(key).map(|list| self.read(list, namespace.as_deref())).unwrap_or_default();
                return Slot::Group { shell: entry, key, slots };
            }
            _ => {}
        }
        self.unmanaged.count += 1;
        self.unmanaged.tokens += text::tokens(original.compact().as_str());
        let name = entry.get("name").cloned().or_else(|| entry.open(&entry.text("type")).get("name").cloned());
        self.unmanaged.names.extend(
            name.map(|name| namespace.map_or_else(|| name.text().into(), |outer| format!("{outer}.{}", name.text()))),
        );
        Slot::Unmanaged(original.clone())
    }

    fn function(
        &mut self,
        mut entry: Object,
        wrapper: Option<&str>,
        schema_key: &str,
        prune: bool,
        namespace: Option<&str>,
    ) -> Slot {
        let marker = entry.remove(MARKER);
        let mut definition = wrapper.map_or_else(|| entry.clone(), |key| entry.open(key));
        let name = definition.text("name");
        let name = namespace.map_or_else(|| name.to_string(), |namespace| format!("{namespace}.{name}"));
        let mut tool = Tool::new(name, definition.text("description"));
        tool.parameters = definition.get(schema_key).cloned();
        tool.strict = definition.flag("strict") == Some(true);
        tool.hints.read_only =
            [&definition, &entry].iter().any(|holder| holder.open("annotations").flag("readOnlyHint") == Some(true));

        let mut lean = Tool::new(
            &tool.name,
            self.descriptions.get(&tool.name).cloned().unwrap_or_else(|| schema::tool_description(&tool.description)),
        );
        lean.parameters = tool.parameters.as_ref().map(|parameters| schema::simplify(parameters, prune));
        if lean.description != tool.description {
            definition.set("description", &lean.description);
        }
        if let Some(parameters) = &lean.parameters {
            definition.set(schema_key, parameters);
        }
        let entry = Json::from(match wrapper {
            Some(key) => entry.with(key, definition),
            None => definition,
        });
        self.entries.push(Entry {
            lean_tokens: text::tokens(entry.as_str()),
            lean: entry,
            deferred: OnceLock::new(),
            definition: lean.definition("parameters").into(),
            namespace: namespace.map(str::to_owned),
        });
        self.tools.push(tool);
        Slot::Tool { position: self.tools.len() - 1, marker }
    }
}
