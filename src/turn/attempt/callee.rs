//! Which tool a call's name means. Models change a name's letter case, and servers' parsers leave debris on it.

use crate::helpers::{NEED_TOOL, USE_TOOL, alias};
use crate::turn::plan::Plan;
use crate::wire;

/// What prompt templates put before a tool's name.
const PREFIXES: [&str; 3] = ["functions", "default_api", "tools"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Callee {
    NeedTool,
    UseTool,
    /// A tool of the catalog, permitted or not.
    Tool(usize),
    /// One that the client declares outside the catalog.
    Unmanaged,
    Unknown,
}

impl Callee {
    pub fn of(plan: &Plan, name: &str) -> Self {
        let request = plan.request();
        let spellings = || [Some(name), in_own_namespace(name)].into_iter().flatten();
        if let Some(tool) = spellings().find_map(|name| request.tools().position(name)) {
            return Self::Tool(tool);
        }
        let is_exactly_ours = name == NEED_TOOL || name == USE_TOOL;
        let is_unmanaged = |name| wire::may_be_unmanaged(request.view(), &request.wire().toolset, name);
        if !is_exactly_ours && spellings().any(is_unmanaged) {
            return Self::Unmanaged;
        }
        let mut chosen = request.view().named.iter().filter(|own| alias(own) == name);
        if let Some(tool) = chosen.find_map(|own| request.tools().position(own)) {
            return Self::Tool(tool);
        }
        let bare = without_debris(name).to_lowercase();
        let alike = request.tools_where(|tool| request.name(tool).to_lowercase() == bare);
        // A client that mends the name might take it for any of them.
        let forbidden = alike.iter().find(|tool| !request.permitted().contains(**tool));
        match (forbidden, &alike[..]) {
            _ if is_exactly_ours => Self::helper_in(name),
            (Some(&tool), _) | (None, &[tool]) => Self::Tool(tool),
            (None, []) if plan.offer().is_trimmed() => Self::helper_in(name),
            (None, _) => Self::Unknown,
        }
    }

    fn helper_in(name: &str) -> Self {
        let letters = |word: &str| word.to_ascii_lowercase().replace(['_', '-'], "");
        let words = identifiers(name).flat_map(|word| word.split("__")).map(letters);
        let helpers = [(NEED_TOOL, Self::NeedTool), (USE_TOOL, Self::UseTool)];
        let named = |word: String| helpers.into_iter().find(|(name, _)| word.starts_with(&letters(name)));
        words.filter_map(named).map(|(_, helper)| helper).next().unwrap_or(Self::Unknown)
    }
}

/// A tool that joined a Responses conversation late may be called in a namespace of its own name.
pub(super) fn in_own_namespace(name: &str) -> Option<&str> {
    name.split_once('.').filter(|(namespace, name)| namespace == name).map(|(_, name)| name)
}

/// `functions.read:0` and `read<|channel|>commentary` are both `read`.
fn without_debris(name: &str) -> &str {
    let name = name.split(['<', '(', '\n']).next().unwrap_or_default().trim();
    let bare = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)?.strip_prefix(['.', ':'])).unwrap_or(name);
    bare.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(bare, |(name, _)| name)
}

pub(super) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter))
}
