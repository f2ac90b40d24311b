//! Text as search terms: English stems, and single and paired characters of unspaced scripts.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use crate::text::{is_unspaced, words};

static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about after all also am an and any are as at be been before being but by can could d did do does for from had has \
     have he help her here him his how i if in into is it its just like ll m may me might my need no not of on or our \
     please re s shall she should so some such t than that the their them then there these they this those to us ve very \
     want was we were what when where which while who why will with would yes you your"
        .split(' ')
        .collect()
});

/// Without numbers and stop words.
pub(super) fn content_words(text: &str) -> Vec<String> {
    // NFKC reads the full-width letters of Chinese keyboards as ordinary ones.
    let words = if text.is_ascii() { words(text) } else { words(&text.nfkc().collect::<String>()) };
    let parts = words.iter().flat_map(|word| word.split(char::is_numeric));
    parts.filter(|word| !word.is_empty() && !STOP_WORDS.contains(word)).map(str::to_owned).collect()
}

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

pub(super) fn terms_of(word: &str) -> Vec<String> {
    if !word.starts_with(is_unspaced) {
        return vec![stem(word)];
    }
    let letters: Vec<char> = word.chars().collect();
    [1, 2].into_iter().flat_map(|length| letters.windows(length)).map(String::from_iter).collect()
}

pub(crate) fn terms(text: &str) -> Vec<String> {
    content_words(text).iter().flat_map(|word| terms_of(word)).collect()
}

pub(super) fn distinct_terms(text: &str) -> Vec<String> {
    let mut terms = terms(text);
    terms.sort_unstable();
    terms.dedup();
    terms
}
