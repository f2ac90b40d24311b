//! Text as search terms: English stems, and short runs of letters in scripts without spaces.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::text::{is_cjk, is_unspaced, words};

static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about after all also am an and any are as at be been before being but by can could d did do does for from had has \
     have he help her here him his how i if in into is it its just like ll m may me might my need no not of on or our \
     please re s shall she should so some such t than that the their them then there these they this those to us ve very \
     want was we were what when where which while who why will with would yes you your"
        .split(' ')
        .collect()
});

pub(super) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.contains(word)
}

/// Without numbers and stop words.
pub(super) fn content_words(text: &str) -> Vec<String> {
    // NFKC reads the full-width letters of Chinese keyboards as ordinary ones.
    let words = if text.is_ascii() { words(text) } else { words(&text.nfkc().collect::<String>()) };
    let parts = words.iter().flat_map(|word| word.split(char::is_numeric));
    parts.filter(|word| !word.is_empty() && !is_stop_word(word)).map(str::to_owned).collect()
}

pub(super) fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

pub(super) fn terms_of(word: &str) -> Vec<String> {
    if !word.starts_with(is_unspaced) {
        return vec![stem(word)];
    }
    // A letter counts as one with the vowel and tone marks on it.
    let starts = word.char_indices().filter(|(at, letter)| *at == 0 || !is_combining_mark(*letter));
    let bounds: Vec<usize> = starts.map(|(at, _)| at).chain([word.len()]).collect();
    // One letter of an alphabet says nothing, unless it is all that there is.
    let lengths = if word.starts_with(is_cjk) || bounds.len() == 2 { [1, 2] } else { [2, 3] };
    let runs = lengths.into_iter().flat_map(|length| bounds.windows(length + 1));
    runs.map(|run| word[run[0]..run[run.len() - 1]].to_owned()).collect()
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
