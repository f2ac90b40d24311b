//! What the LLM that chooses tools is asked, and how its answer is read.

use crate::catalog::Tool;
use crate::select::Query;
use crate::text::{ends, head};

pub(super) const INSTRUCTION: &str =
    "Choose the tools that the request needs. Answer with their names only, separated by commas, or with: none";
const SUMMARY_BYTES: usize = 120;
const ANSWER_BYTES: usize = 4000;
const MAX_CHOSEN: usize = 8;

fn summary(tool: &Tool) -> &str {
    let text = tool.hints.summary.as_deref().unwrap_or(&tool.description).trim();
    let sentence = text.split(['\n', '。']).next().and_then(|line| line.split(". ").next());
    head(sentence.unwrap_or_default(), SUMMARY_BYTES)
}

pub(super) fn question(tools: &[&Tool], query: &Query) -> String {
    let mut lines = vec!["Tools:".to_owned()];
    lines.extend(tools.iter().map(|tool| format!("- {}: {}", tool.name(), summary(tool))));
    lines.extend(query.earlier.iter().take(2).rev().map(|text| format!("\nEarlier: {}", ends(text, 300))));
    lines.push(format!("\nRequest: {}", ends(&query.request, 1500)));
    lines.extend(query.progress.iter().map(|text| format!("\nSo far: {}", ends(text, 500))));
    lines.join("\n") + "\n\nTools needed:"
}

/// The positions in `tools` of those that `answer` names, in its order, whatever stands around the names.
pub(super) fn chosen(answer: &str, tools: &[&Tool]) -> Vec<usize> {
    // Markdown escapes underscores.
    let answer = head(answer, ANSWER_BYTES).replace('\\', "").to_lowercase();
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut mentions = Vec::new();
    for (tool, name) in tools.iter().map(|tool| tool.name().to_lowercase()).enumerate() {
        for (start, _) in answer.match_indices(&name) {
            let (before, after) = (&answer[..start], &answer[start + name.len()..]);
            let joins_before = before.strip_suffix('-').unwrap_or(before).ends_with(is_in_name);
            if !joins_before && !after.strip_prefix('-').unwrap_or(after).starts_with(is_in_name) {
                mentions.push((start, std::cmp::Reverse(start + name.len()), tool));
            }
        }
    }
    mentions.sort_unstable();
    let (mut found, mut read) = (Vec::new(), 0);
    for (start, std::cmp::Reverse(end), tool) in mentions {
        // `github/create_issue` does not also name `create_issue`.
        if start >= read && !found.contains(&tool) {
            found.push(tool);
        }
        read = read.max(end);
    }
    found.truncate(MAX_CHOSEN);
    found
}
