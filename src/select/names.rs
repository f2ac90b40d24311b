//! The parts of tools' names, and names where they stand in prose.

/// What a client or a registry put before a tool's own name, and that name.
pub(super) fn split(name: &str) -> (&str, &str) {
    let after = |separator: &str| name.rfind(separator).map(|at| at + separator.len());
    let own = ["__", ".", "/", ":"].into_iter().filter_map(after).max().filter(|at| *at < name.len());
    name.split_at(own.unwrap_or(0))
}

/// Each run of `text` that could be a name, with where it starts.
pub(super) fn identifiers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let runs = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '_' | '-' | '.'));
    let runs = runs.map(|run| run.trim_matches(['-', '.'])).filter(|run| !run.is_empty());
    runs.map(|run| (run.as_ptr().addr() - text.as_ptr().addr(), run))
}

/// Whether it is spelt as no ordinary word is: `git_log` or `gitLog`, but not `click`.
pub(super) fn is_compound(identifier: &str) -> bool {
    let has_hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    identifier.contains(['_', '-', '.']) || identifier.as_bytes().windows(2).any(has_hump)
}
