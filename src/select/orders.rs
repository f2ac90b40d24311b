//! The tools that a system prompt orders the model to use, as opposed to those that it lists or forbids.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::names;
use crate::catalog::Catalog;
use crate::text::{head, sentences};

const READ_BYTES: usize = 256 << 10;
/// A sentence that names more tools lists them, unless it insists.
const NAMES_IN_AN_ORDER: usize = 3;
/// So much before a name can forbid it, or mark it as a tool's.
const LEAD_BYTES: usize = 80;

fn pattern(english: &str, chinese: &str) -> Regex {
    Regex::new(&format!("(?i-u:{english})|{chinese}")).expect("a valid pattern")
}

static INSISTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:always|must|mandatory|(?:every|each) (?:\w+ )?(?:task|turn|time|answer|reply|response|request|step|conversation|session|message)|(?:start|begin|end|finish) (?:by|with)|(?:before|after) (?:you|any\w*|\w+ing)|(?:when|once) (?:you are |you're )?(?:done|finished)|first[.,]|without (?:first )?(?:call|us)ing)",
        "必须|务必|始终|总是|每次|首先",
    )
});
static OFFERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:available|access to|you (?:can|may|could|(?:also )?have)|such as|for example|e\.g|includ(?:e|es|ing)|tools?(?: are|:)|only use|use only|at your disposal|equipped|optional\w*)",
        "可以|可用|例如|包括|工具有",
    )
});
/// It matches the text before a name.
static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:\b(?:never|not|avoid|instead of|rather than|over|no need)|n't)\b(?u:[^;:])*$",
        "(?:不要|不得|禁止|切勿)[^，；]*$",
    )
});
/// "Never answer without calling it", and "do not guess, call it".
static TURNS_AROUND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:without|forget|until|before|but)\b|, (?:always |just |instead )?(?:use|call)\b", "忘")
});
/// It matches the text after a name.
static RULED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[[:punct:] ]*(?:tool )?(?:(?:must|should|may) (?:not|never)|is (?:not|disabled|deprecated|forbidden))\b",
        "^已?禁用",
    )
});

#[derive(Clone, Copy, PartialEq, Eq)]
enum Force {
    /// For every task.
    Insisted,
    Told,
}

/// At most `most` tools. A prompt that tells of more is a manual, and only what it insists on counts.
pub(super) fn ordered<'a>(prompt: impl Iterator<Item = &'a str>, catalog: &Catalog, most: usize) -> Vec<usize> {
    let mut prompt = prompt.filter(|part| !part.is_empty()).peekable();
    if prompt.peek().is_none() {
        return Vec::new();
    }
    let known = Known::new(catalog);
    let mut forces = vec![None; catalog.len()];
    let mut lead_in = "";
    for line in prompt.flat_map(|part| head(part, READ_BYTES).lines()).map(str::trim) {
        let is_item = line.starts_with(['-', '*', '•']) || line.starts_with(|first: char| first.is_ascii_digit());
        for sentence in sentences(line) {
            for (tool, force) in orders_in(sentence, if is_item { lead_in } else { "" }, &known) {
                forces[tool] = forces[tool].filter(|force| *force == Force::Insisted).or(Some(force));
            }
        }
        if !is_item && !line.is_empty() {
            lead_in = sentences(line).last().filter(|last| last.ends_with([':', '：'])).unwrap_or_default();
            lead_in = head(lead_in, 2 * LEAD_BYTES);
        }
    }
    let with = |test: fn(Force) -> bool| (0..forces.len()).filter(|at| forces[*at].is_some_and(test)).collect();
    let choices: [Vec<usize>; 2] = [with(|_| true), with(|force| force == Force::Insisted)];
    choices.into_iter().find(|tools| tools.len() <= most).unwrap_or_default()
}

/// `lead_in` is the sentence that opens the list in which `sentence` stands.
fn orders_in(sentence: &str, lead_in: &str, known: &Known) -> Vec<(usize, Force)> {
    let around = |at: usize, name: &str| {
        let before = &sentence[sentence.ceil_char_boundary(at.saturating_sub(LEAD_BYTES))..at];
        (before, head(&sentence[at + name.len()..], LEAD_BYTES))
    };
    let mentions: Vec<_> = names::identifiers(sentence)
        .filter_map(|(at, name)| Some((known.position(name)?, name, around(at, name))))
        .filter(|(_, name, (before, after))| names::is_compound(name) || is_marked_as_tool(before, after))
        .collect();
    let Some((_, _, (opening, rest))) = mentions.first() else { return Vec::new() };
    // "- `send_mail`: sends a mail, and must have a subject" describes the tool.
    let is_entry = !opening.contains(char::is_alphabetic);
    let is_passive_order = rest.contains("be called") || rest.contains("be used");
    let insists = |text: &str| INSISTS.is_match(text) && !OFFERS.is_match(text);
    let force = if insists(lead_in) || insists(sentence) && (!is_entry || is_passive_order) {
        Force::Insisted
    } else if is_entry || mentions.len() > NAMES_IN_AN_ORDER || OFFERS.is_match(sentence) || OFFERS.is_match(lead_in) {
        return Vec::new();
    } else {
        Force::Told
    };
    let forbids = |before: &str| FORBIDS.find(before).is_some_and(|found| !TURNS_AROUND.is_match(found.as_str()));
    if forbids(lead_in.trim_end_matches([':', '：'])) {
        return Vec::new();
    }
    let allowed = mentions.iter().filter(|(_, _, (before, after))| !forbids(before) && !RULED_OUT.is_match(after));
    allowed.map(|(tool, ..)| (*tool, force)).collect()
}

/// A name such as `think` is also an ordinary word.
fn is_marked_as_tool(before: &str, after: &str) -> bool {
    let before = before.to_lowercase();
    before.ends_with(['`', '"', '\'', '*']) && after.starts_with(['`', '"', '\'', '*'])
        || ["call ", "calling ", "invoke ", "调用", "调用 "].iter().any(|verb| before.ends_with(verb))
        || [" tool", " function", "(", "工具", " 工具"].iter().any(|noun| after.starts_with(noun))
}

/// Tools by their names. A prompt seldom knows the namespace that the client puts before them.
struct Known<'a> {
    catalog: &'a Catalog,
    /// `None` where several tools have that name.
    by_own_name: HashMap<&'a str, Option<usize>>,
}

impl<'a> Known<'a> {
    fn new(catalog: &'a Catalog) -> Self {
        let mut by_own_name = HashMap::new();
        for (at, (namespace, own)) in catalog.tools().map(|tool| names::split(tool.name())).enumerate() {
            if !namespace.is_empty() {
                by_own_name.entry(own).and_modify(|only| *only = None).or_insert(Some(at));
            }
        }
        Self { catalog, by_own_name }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.catalog.position(name).or_else(|| *self.by_own_name.get(name)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Tool;

    const NAMES: [&str; 6] = ["load_diary", "log_step", "sign_off", "think", "mcp__barn__feed_hens", "wipe_disk"];

    fn ordered_by(prompt: &str, most: usize) -> Vec<&'static str> {
        let catalog = Catalog::new(NAMES.map(|name| Tool::new(name, ""))).unwrap();
        ordered([prompt].into_iter(), &catalog, most).into_iter().map(|at| NAMES[at]).collect()
    }

    #[test]
    fn an_order_counts_and_a_list_or_a_ban_does_not() {
        let cases: [(&str, &[&str]); 17] = [
            ("Always open with load_diary. Note your progress with `log_step`.", &["load_diary", "log_step"]),
            ("Never answer without calling sign_off.", &["sign_off"]),
            ("Do not guess, use load_diary.", &["load_diary"]),
            ("sign_off must be called at the end.", &["sign_off"]),
            ("Use log_step instead of load_diary.", &["log_step"]),
            ("In every task, run these:\n1. load_diary\n2. sign_off", &["load_diary", "sign_off"]),
            ("Use the think tool between steps.", &["think"]),
            ("At dawn, call feed_hens.", &["mcp__barn__feed_hens"]),
            ("每次回答前必须调用load_diary。不要使用wipe_disk。", &["load_diary"]),
            ("Always think before you answer.", &[]),
            ("Never call wipe_disk or sign_off.", &[]),
            ("wipe_disk must not be used.", &[]),
            ("You must never use these:\n- wipe_disk", &[]),
            ("You have access to load_diary and log_step.", &[]),
            ("load_diary, log_step, sign_off, wipe_disk", &[]),
            ("Tools:\n- load_diary: reads the diary, which must exist\n- Use log_step for steps", &[]),
            ("## wipe_disk\nErases all.", &[]),
        ];
        for (prompt, expected) in cases {
            assert_eq!(ordered_by(prompt, 7), expected, "{prompt}");
        }
    }

    #[test]
    fn of_a_manual_only_what_it_insists_on_counts() {
        let manual = "For the past, use load_diary. For space, use wipe_disk. For hens, use feed_hens. \
            End every task with sign_off.";
        assert_eq!(ordered_by(manual, 3), ["sign_off"]);
    }
}
