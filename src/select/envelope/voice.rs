//! How a text speaks: as data, as standing rules for the model, as a report of its setting, or as someone who asks.

use std::sync::LazyLock;

use regex::Regex;

use crate::select::terms::is_stop_word;
use crate::text::{head, is_unspaced, sentences};

/// So much of a text shows its voice.
const SAMPLE_BYTES: usize = 1200;
/// A line with fewer words is prose only among other prose.
const SENTENCE_WORDS: usize = 3;
const LISTING_LINES: usize = 4;

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

static ASKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u:\b(?:i[ ']|(?:me|my|we|our)\b|(?:can|could|would) you\b))|\?(?:\s|$)|[？我]"));
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"\b(?:always|never|must|do not|don't|unless|avoid|prefer|whenever)\b",
        r"\byou (?:should|are|have|may|will|need)\b|\b(?:when|if|before|after) (?:you|\w+ing)\b",
        r"(?:^|\b(?:if|when|that|until) )the user\b|\bthe user(?:'s)? (?:query|request|question|instruction|task)",
    ];
    pattern(&format!("(?i-u:{})|必须|不要|禁止|始终|务必|用户的", kinds.join("|")))
});
/// "The open file is a.ts" reports the setting, and "The build is broken" may be all that a user says.
static REPORT: LazyLock<Regex> = LazyLock::new(|| {
    let setting = "files?|folders?|directory|workspace|editor|cursor|date|time|shell|system|mode|session|conversation|chat|following";
    let openings = r"today|your?|current(?:ly)?|below|here (?:is|are)";
    pattern(&format!(
        r"(?i-u:^(?:{openings})\b|^(?:the|this|these|there|no)\b(?u:[^.,])*\b(?:{setting})\b)|^(?:当前|以下|今天是)"
    ))
});

/// It speaks in the first person, or puts a question.
pub(super) fn asks(text: &str) -> bool {
    ASKS.is_match(head(text, SAMPLE_BYTES))
}

/// A third of its sentences tell the model how to behave in general.
pub(super) fn lays_down_rules(text: &str) -> bool {
    let sample = || sentences(head(text, SAMPLE_BYTES));
    let rules = sample().filter(|sentence| RULE.is_match(sentence)).count();
    rules > 0 && 3 * rules >= sample().count() && !asks(text)
}

/// It is neither rules nor a report. An order such as "Merge the branch" has no other mark.
pub(super) fn may_ask(text: &str) -> bool {
    asks(text) || !REPORT.is_match(head(text, SAMPLE_BYTES)) && !lays_down_rules(text)
}

/// The lines of one paragraph that are not paths, code, settings or the entries of a listing.
pub(super) fn prose<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let counted: Vec<(&str, usize)> = lines.map(|line| (line, spoken_words(line))).collect();
    let entries = counted.iter().filter(|(_, words)| *words < SENTENCE_WORDS).count();
    let is_listing = counted.len() >= LISTING_LINES && 2 * entries > counted.len();
    let least = if is_listing { SENTENCE_WORDS } else { 1 };
    counted.into_iter().filter(|(_, words)| *words >= least).map(|(line, _)| line).collect()
}

/// 0 for a line of data.
fn spoken_words(line: &str) -> usize {
    let line = head(line, SAMPLE_BYTES);
    let is_key = |key: &str| {
        let words = || key.split_whitespace();
        words().count() <= 4 && !words().skip(1).any(is_stop_word) && key.is_ascii()
    };
    let words_in = |text: &str| text.split_whitespace().map(words_of_token).sum::<usize>();
    let is_setting = line.split_once(": ").is_some_and(|(key, value)| is_key(key) && words_in(value) < SENTENCE_WORDS);
    let words = words_in(line);
    if is_setting || is_code(line) || 3 * words <= line.split_whitespace().count() { 0 } else { words }
}

/// A line of a program, or of a log that opens with a hash.
fn is_code(line: &str) -> bool {
    let is_hash = |token: &str| {
        token.len() >= 6 && token.bytes().all(|byte| byte.is_ascii_hexdigit()) && token.contains(char::is_numeric)
    };
    line.ends_with(['{', '}'])
        || line.ends_with(';') && line.contains(['(', '='])
        || line.split(' ').next().is_some_and(is_hash)
}

/// A path, a number or an identifier holds no word.
fn words_of_token(token: &str) -> usize {
    let unspaced = token.chars().filter(|letter| is_unspaced(*letter)).count();
    if unspaced > 0 && !token.contains('/') || unspaced > 8 {
        return unspaced.div_ceil(2);
    }
    let word =
        token.trim_start_matches(['"', '(', '\'', '*']).trim_end_matches(|last: char| ".,;:!?\"')*".contains(last));
    let is_symbol = |letter: char| letter.is_ascii() && !letter.is_ascii_alphabetic() && !matches!(letter, '\'' | '-');
    usize::from(word.starts_with(char::is_alphabetic) && !word.contains(is_symbol))
}
