//! A `tool_choice` that names a tool which joined late. Before GPT-5.6 it must stand in `tools`, and only there.

use std::collections::HashSet;

use super::item::ADDITIONAL_TOOLS;
use crate::json::{Json, Object};
use crate::wire::Toolset;
use crate::wire::openai::qualified_name;

/// Takes the functions that `body` declares out of the items that add them.
pub(super) fn drop_declared(body: &Object, items: &mut Vec<Json>) {
    if !items.iter().any(|item| item.as_str().contains(ADDITIONAL_TOOLS)) {
        return;
    }
    let mut declared = HashSet::new();
    filtered(body.objects("tools"), "", &mut |name| declared.insert(name));
    items.retain_mut(|item| {
        let Some(opened) = Some(item.open()).filter(|item| item.is("type", ADDITIONAL_TOOLS)) else { return true };
        let mut has_lost_one = false;
        let kept = filtered(opened.objects("tools"), "", &mut |name| {
            has_lost_one |= declared.contains(&name);
            !declared.contains(&name)
        });
        let is_needed = !has_lost_one || !kept.is_empty();
        if has_lost_one {
            *item = opened.with("tools", kept).into();
        }
        is_needed
    });
}

/// `entries` without the functions whose full names `keep` refuses, and without namespaces that are then empty.
fn filtered(entries: Vec<Object>, prefix: &str, keep: &mut dyn FnMut(String) -> bool) -> Vec<Object> {
    let kept = |entry: Object| match &*entry.text("type") {
        "function" => keep(format!("{prefix}{}", entry.text("name"))).then_some(entry),
        "namespace" if prefix.is_empty() => {
            let inner = filtered(entry.objects("tools"), &format!("{}.", entry.text("name")), keep);
            (!inner.is_empty()).then(|| entry.with("tools", inner))
        }
        _ => Some(entry),
    };
    entries.into_iter().filter_map(kept).collect()
}

/// Declares each tool under its alias, and has the choice name that. A stored item cannot be taken back.
pub(super) fn choose_aliases(body: &mut Object, toolset: &Toolset, aliases: &[(usize, String)]) {
    let copies = aliases.iter().map(|(tool, alias)| toolset.renamed(*tool, alias));
    body.set("tools", body.items("tools").into_iter().chain(copies).collect::<Json>());
    let renamed = |selector: Object| {
        let name = qualified_name(&selector);
        match aliases.iter().find(|(tool, _)| toolset.catalog.at(*tool).name() == name) {
            Some((_, alias)) => selector.without("namespace").with("name", alias),
            None => selector,
        }
    };
    let mut choice = renamed(body.open("tool_choice"));
    if choice.has("tools") {
        choice.set("tools", choice.objects("tools").into_iter().map(renamed).collect::<Json>());
    }
    body.set("tool_choice", choice);
}
