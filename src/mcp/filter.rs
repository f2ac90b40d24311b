//! Which of a server's tools the user lets through.

use globset::GlobBuilder;

/// Names and globs, of which the last that matches decides.
#[derive(Clone)]
pub(crate) struct ToolFilter {
    /// What the file puts before a tool's name, such as `mcp__server__`.
    pub prefix: String,
    pub rules: Vec<(String, bool)>,
}

impl ToolFilter {
    pub fn only(patterns: Vec<String>) -> Self {
        let allowed = patterns.into_iter().map(|pattern| (pattern, true));
        Self { prefix: String::new(), rules: [("*".to_owned(), false)].into_iter().chain(allowed).collect() }
    }

    pub fn without(patterns: Vec<String>) -> Self {
        Self { prefix: String::new(), rules: patterns.into_iter().map(|pattern| (pattern, false)).collect() }
    }

    pub(super) fn allows(&self, tool: &str) -> bool {
        let name = format!("{}{tool}", self.prefix);
        self.rules.iter().rfind(|(pattern, _)| matches(pattern, &name)).is_none_or(|(_, is_allowed)| *is_allowed)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let glob = || GlobBuilder::new(pattern).case_insensitive(true).build();
    pattern.eq_ignore_ascii_case(name)
        || pattern.contains(['*', '?', '[', '{']) && glob().is_ok_and(|glob| glob.compile_matcher().is_match(name))
}
