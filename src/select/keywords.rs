//! One Aho-Corasick pass for declared keywords and for tools' names.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use unicode_normalization::UnicodeNormalization;

use super::selection::Reason;
use super::terms::terms;
use crate::catalog::Tool;
use crate::text::{is_unspaced, words};

/// Chinese that asks politely and says nothing of the task.
const FUNCTION_CHARACTERS: &str = "请帮我你一下的了吗呢吧啊呀要想查看找个";

pub(super) struct Keywords {
    automaton: Option<AhoCorasick>,
    /// For each pattern, its tool.
    owners: Vec<(usize, Reason)>,
}

#[derive(Default)]
pub(super) struct Hits {
    /// Each tool once, in the order of the text.
    pub tools: Vec<(usize, Reason)>,
    /// Nothing of substance is left once the keywords are taken out.
    pub cover_the_text: bool,
}

fn fold(text: &str) -> String {
    text.trim().nfkc().flat_map(char::to_lowercase).collect()
}

fn is_spaced_letter(letter: char) -> bool {
    (letter.is_alphanumeric() || letter == '_') && !is_unspaced(letter)
}

/// The texts that pick `tool` by rule.
pub(super) fn patterns(tool: &Tool) -> Vec<(String, Reason)> {
    // A name such as `click` is also an ordinary word, and is left to BM25.
    let name = (words(&tool.name).len() > 1).then_some((&tool.name, Reason::Named));
    let keywords = tool.hints.keywords.iter().map(|keyword| (keyword, Reason::Keyword(keyword.clone())));
    keywords.chain(name).map(|(text, reason)| (fold(text), reason)).filter(|(text, _)| !text.is_empty()).collect()
}

impl Keywords {
    /// `tools` gives each tool's [`patterns`].
    pub fn new<'a>(tools: impl Iterator<Item = &'a [(String, Reason)]> + Clone) -> Self {
        let owners = tools.clone().enumerate().flat_map(|(at, all)| all.iter().map(move |(_, why)| (at, why.clone())));
        // This kind is the quickest to build, and the texts to search are short.
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .dense_depth(1)
            .prefilter(false)
            .build(tools.flatten().map(|(text, _)| text));
        Self { automaton: automaton.ok(), owners: owners.collect() }
    }

    pub fn find(&self, text: &str) -> Hits {
        let Some(automaton) = &self.automaton else { return Hits::default() };
        let text = fold(text);
        let mut tools: Vec<(usize, Reason)> = Vec::new();
        let mut covered = vec![false; text.len()];
        let inside_word =
            |at: usize| text[..at].ends_with(is_spaced_letter) && text[at..].starts_with(is_spaced_letter);
        for found in automaton
            .find_overlapping_iter(&text)
            .filter(|found| !inside_word(found.start()) && !inside_word(found.end()))
        {
            let owner = &self.owners[found.pattern()];
            if matches!(owner.1, Reason::Keyword(_)) {
                covered[found.range()].fill(true);
            }
            if !tools.iter().any(|(tool, _)| *tool == owner.0) {
                tools.push(owner.clone());
            }
        }
        let rest = text
            .char_indices()
            .map(|(at, letter)| if covered[at] || FUNCTION_CHARACTERS.contains(letter) { ' ' } else { letter });
        Hits { cover_the_text: covered.contains(&true) && terms(&rest.collect::<String>()).is_empty(), tools }
    }
}
