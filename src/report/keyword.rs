//! Finds, in logged prompts, the keyword that would have brought a missed tool.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::catalog::Catalog;
use crate::select::{Query, terms};
use crate::text::{head, is_cjk, is_unspaced};
use crate::usage::Record;
use crate::wire;

const EXAMPLE_BYTES: usize = 160;
/// A word that stands in more than one in so many other requests would send the tool too often.
const RARITY: usize = 10;

#[derive(Serialize)]
pub(super) struct Keyword {
    pub word: String,
    /// It stands in `fixes` of the `of` different requests that missed the tool.
    pub fixes: usize,
    pub of: usize,
    pub example: String,
}

/// One thing that a user said, with all that followed from it.
pub(super) struct Turn<'a> {
    text: String,
    words: BTreeSet<String>,
    called: BTreeSet<&'a str>,
    missed: BTreeSet<&'a str>,
}

pub(super) fn turns<'a>(records: &[&'a Record]) -> Vec<Turn<'a>> {
    let silent =
        |record: &&'a Record| Some(((&record.id, record.time), &record.verification.as_ref()?.silently_missed));
    let silently_missed: BTreeMap<_, _> = records.iter().filter_map(silent).collect();
    let mut turns = BTreeMap::new();
    for (record, text) in records.iter().filter_map(|record| Some((record, request_of(record)?))) {
        let new = |text: &String| Turn { text: text.clone(), words: words(text), called: [].into(), missed: [].into() };
        let turn = turns.entry(text).or_insert_with_key(new);
        turn.called.extend(record.called.iter().map(String::as_str));
        turn.missed.extend(record.missed.iter().map(String::as_str));
        let silent = silently_missed.get(&(&record.id, record.time)).copied();
        turn.missed.extend(silent.into_iter().flatten().map(String::as_str));
    }
    turns.into_values().collect()
}

fn request_of(record: &Record) -> Option<String> {
    let (path, body) = record.request.as_ref()?;
    let view = wire::detect(path)?.0.read(&body.open(), &path.parse().ok()?)?;
    Some(Query::new(&view.messages, &Catalog::default()).request).filter(|text| !text.is_empty())
}

/// What the router could match as a keyword: whole words, and pairs of Chinese characters.
fn words(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase();
    let spaced = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_' || is_unspaced(letter));
    let spaced = spaced.filter(|word| word.len() > 2 && word.chars().all(char::is_alphabetic));
    let letters: Vec<char> = text.chars().collect();
    let pairs = letters.windows(2).filter(|pair| pair.iter().copied().all(is_cjk)).map(String::from_iter);
    spaced.map(str::to_owned).chain(pairs).collect()
}

pub(super) fn suggest(tool: &str, turns: &[Turn]) -> Option<Keyword> {
    let misses: Vec<&Turn> = turns.iter().filter(|turn| turn.missed.contains(tool)).collect();
    // For each word: the misses, and the requests that had no use for the tool.
    let mut counts = BTreeMap::<&str, (usize, usize)>::new();
    misses.iter().flat_map(|turn| &turn.words).for_each(|word| counts.entry(word).or_default().0 += 1);
    let others: Vec<&Turn> =
        turns.iter().filter(|turn| !turn.called.contains(tool) && !turn.missed.contains(tool)).collect();
    for word in others.iter().flat_map(|turn| &turn.words) {
        counts.get_mut(word.as_str()).into_iter().for_each(|(_, idle)| *idle += 1);
    }
    let name = tool.to_lowercase();
    let telling =
        counts.into_iter().filter(|(word, (_, idle))| idle * RARITY <= others.len() && !terms(word).is_empty());
    let (word, (fixes, _)) = telling
        .min_by_key(|(word, (fixes, idle))| (Reverse(*fixes), *idle, !name.contains(word), Reverse(word.len())))?;
    let example = head(&misses.iter().find(|turn| turn.words.contains(word))?.text, EXAMPLE_BYTES).to_owned();
    Some(Keyword { word: word.to_owned(), fixes, of: misses.len(), example })
}
