//! Words, scripts and token counts: what every stage needs to know about text.

use std::path::Path;

use unicode_normalization::char::is_combining_mark;

use crate::error::{Error, ErrorKind, Result};

/// A file that a user wrote, in UTF-8 or, by its byte-order mark, UTF-16.
pub(crate) fn read_file(path: &Path, kind: ErrorKind) -> Result<String> {
    let bytes =
        std::fs::read(path).map_err(|error| Error::new(kind, format!("cannot read {}: {error}", path.display())))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return Err(Error::new(kind, format!("{}: line {line} is not UTF-8; save the file as UTF-8", path.display())));
    }
    Ok(text.into_owned())
}

/// Tokens in OpenAI's `o200k_base` encoding. Other providers' counts differ by some percent.
pub(crate) fn tokens(text: &str) -> usize {
    let encoding = tiktoken_rs::o200k_base_singleton();
    let (mut rest, mut count) = (text, 0);
    while !rest.is_empty() {
        let (slice, after) = rest.split_at(slice_end(rest));
        count += encoding.count_ordinary(slice);
        rest = after;
    }
    count
}

/// The encoder backtracks, and panics on a million spaces, so it gets a long text in slices. They end where a word
/// does, which no token crosses; only a slice without any word is cut blindly.
fn slice_end(text: &str) -> usize {
    const SLICE_BYTES: usize = 32 << 10;
    if text.len() <= SLICE_BYTES {
        return text.len();
    }
    let ends_word = |pair: &[u8]| pair[0].is_ascii_alphabetic() && b" \n\",.:".contains(&pair[1]);
    let last_letter = text.as_bytes()[..SLICE_BYTES].windows(2).rposition(ends_word);
    last_letter.map_or_else(|| text.floor_char_boundary(SLICE_BYTES), |letter| letter + 1)
}

/// Whether `letter` belongs to a script that is written without spaces.
pub(crate) fn is_unspaced(letter: char) -> bool {
    letter >= '\u{e00}' && (is_cjk(letter) || is_unspaced_alphabet(letter))
}

/// Chinese, Japanese, Korean and Yi, where one character is a syllable or a word.
pub(crate) fn is_cjk(letter: char) -> bool {
    is_kana_or_hangul(letter)
        || matches!(letter, '\u{3005}'..='\u{3007}' | '\u{3100}'..='\u{312f}' | '\u{3400}'..='\u{a4cf}')
        || matches!(letter, '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

fn is_unspaced_alphabet(letter: char) -> bool {
    let is_thai_lao_tibetan_or_burmese = matches!(letter, '\u{e00}'..='\u{109f}');
    let is_khmer_or_tai = matches!(letter, '\u{1780}'..='\u{17ff}' | '\u{1950}'..='\u{1aaf}' | '\u{a9e0}'..='\u{aadf}');
    let is_balinese_or_javanese = matches!(letter, '\u{1b00}'..='\u{1b7f}' | '\u{a980}'..='\u{a9df}');
    is_thai_lao_tibetan_or_burmese || is_khmer_or_tai || is_balinese_or_javanese
}

/// Whether `letter` is part of a word. Tone marks and viramas are, although they are no letters.
pub(crate) fn is_in_word(letter: char) -> bool {
    let is_emoji_mark = matches!(letter, '\u{20e3}' | '\u{fe00}'..='\u{fe0f}');
    letter.is_alphanumeric() || !letter.is_ascii() && is_combining_mark(letter) && !is_emoji_mark
}

fn is_kana_or_hangul(letter: char) -> bool {
    matches!(letter, '\u{3040}'..='\u{30ff}' | '\u{ac00}'..='\u{d7af}')
}

/// Whether `text` opens with more Chinese than a quoted name or two, and is neither Japanese nor Korean.
pub(crate) fn is_chinese(text: &str) -> bool {
    let count = |test: fn(char) -> bool| head(text, 2000).chars().filter(|letter| test(*letter)).count();
    let unspaced = count(is_cjk);
    5 * unspaced > count(|letter| letter.is_ascii_alphabetic()) && 5 * count(is_kana_or_hangul) < unspaced
}

/// Whether `word` says on or off; `None` if it says neither.
#[cfg(feature = "gateway")]
pub(crate) fn switch(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "on" | "true" | "1" | "yes" => Some(true),
        "off" | "false" | "0" | "no" => Some(false),
        _ => None,
    }
}

/// Whether `letter` steers a terminal, or reorders the text around it.
#[cfg(feature = "turn")]
pub(crate) fn steers(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with all that steers, other than the letters of `kept`, written as JSON escapes it.
#[cfg(feature = "turn")]
pub(crate) fn escaped(text: &str, kept: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        if steers(letter) && !kept.contains(letter) {
            plain.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            plain.push(letter);
        }
    }
    plain
}

/// The one of `known` that `typed` is likeliest a slip for.
pub(crate) fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase());
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.7)
}

/// Lower-case words, split at punctuation, at camelCase humps and where the script changes.
/// A run of unspaced script is one word.
pub(crate) fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in text.split(|letter| !is_in_word(letter)) {
        let mut start = 0;
        let mut previous = None::<char>;
        let mut letters = run.char_indices().peekable();
        while let Some((at, letter)) = letters.next() {
            let lower_next = letters.peek().is_some_and(|(_, next)| next.is_lowercase() && *next != 's');
            if previous.is_some_and(|previous| {
                is_unspaced(previous) != is_unspaced(letter)
                    || letter.is_uppercase() && (previous.is_lowercase() || previous.is_uppercase() && lower_next)
            }) {
                words.push(run[start..at].to_lowercase());
                start = at;
            }
            previous = Some(letter);
        }
        if start < run.len() {
            words.push(run[start..].to_lowercase());
        }
    }
    words
}

/// The sentences and lines of `text`, trimmed. A full stop within a name or a number ends none.
pub(crate) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    let ends_one = move |letter: char| {
        let follows_a_stop = matches!(std::mem::replace(&mut previous, letter), '.' | '?' | '!');
        matches!(letter, '\n' | '。' | '？' | '！') || follows_a_stop && letter == ' '
    };
    text.split_inclusive(ends_one).map(str::trim).filter(|sentence| !sentence.is_empty())
}

/// At most the first `bytes` of `text`.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most about `bytes` of `text`, from both its ends: a request stands before or after what is pasted.
pub(crate) fn ends(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}\n{}", head(text, bytes / 2), &text[text.ceil_char_boundary(text.len() - bytes / 2)..])
}
