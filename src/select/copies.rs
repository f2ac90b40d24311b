//! One tool that is offered several times, as when a server is connected under several accounts.

use std::collections::HashSet;

use super::key::{Key, KeyMap};
use super::names;
use super::query::Query;
use super::scores::Scores;
use crate::catalog::{Catalog, Tool};
use crate::text::words;

/// What a copy keeps of its chance when the conversation is about another account.
const OTHER_ACCOUNT: f32 = 0.001;
/// And when it names none, so that the copies of one tool leave room for other tools.
const SPARE_COPY: f32 = 0.3;

/// What the copies of `tool` have in common. Clients write the account into a namespace, or anywhere in the name.
pub(super) fn identity(tool: &Tool) -> Option<Key> {
    match names::split(tool.name()) {
        ("", _) if tool.description().is_empty() => None,
        ("", _) => Some(Key::of((tool.description(), tool.parameters()))),
        (_, own) => Some(Key::of((own, tool.parameters()))),
    }
}

struct Copy {
    tool: usize,
    /// The words of its name that not all the copies have.
    account: Vec<String>,
}

pub(super) struct Copies {
    groups: Vec<Vec<Copy>>,
}

impl Copies {
    pub fn new(catalog: &Catalog, identities: impl Iterator<Item = Option<Key>>) -> Self {
        let mut groups: KeyMap<Vec<usize>> = KeyMap::default();
        for (tool, identity) in identities.enumerate() {
            identity.into_iter().for_each(|identity| groups.entry(identity).or_default().push(tool));
        }
        let mut groups: Vec<_> = groups.into_values().filter(|tools| tools.len() > 1).collect();
        groups.sort_unstable();
        let mut groups: Vec<Vec<Copy>> = groups.iter().map(|tools| with_accounts(catalog, tools)).collect();
        // An account has several tools. `light_on` and `light_off` with one careless description are no copies.
        let mut tools_of: KeyMap<usize> = KeyMap::default();
        groups.iter().flatten().for_each(|copy| *tools_of.entry(Key::of(&copy.account)).or_default() += 1);
        let is_account = |copy: &Copy| {
            tools_of[&Key::of(&copy.account)] > 1 || !names::split(catalog.at(copy.tool).name()).0.is_empty()
        };
        groups.retain(|copies| copies.iter().all(is_account));
        Self { groups }
    }

    /// The copies of each tool, with whether the conversation means them.
    pub fn meant_by(&self, query: &Query) -> Meant {
        if self.groups.is_empty() {
            return Meant::default();
        }
        let texts = [&query.request].into_iter().chain(&query.earlier);
        let mut sources: Vec<HashSet<String>> = texts.map(|text| words(text).into_iter().collect()).collect();
        let called: HashSet<usize> = query.called.iter().copied().collect();
        let in_use = self.groups.iter().flatten().filter(|copy| called.contains(&copy.tool));
        sources.push(in_use.flat_map(|copy| copy.account.iter().cloned()).collect());
        let named = |copies: &[Copy]| sources.iter().find_map(|words| named_in(words, copies));
        let group = |copies: &Vec<Copy>| {
            let named = named(copies).unwrap_or_else(|| vec![false; copies.len()]);
            copies.iter().map(|copy| copy.tool).zip(named).collect()
        };
        Meant { groups: self.groups.iter().map(group).collect() }
    }
}

#[derive(Default)]
pub(super) struct Meant {
    groups: Vec<Vec<(usize, bool)>>,
}

impl Meant {
    /// Moves the chances of a tool's copies to those that are meant, or else mostly to the likeliest.
    pub fn gather(&self, chances: &mut Scores, open: &[bool]) {
        for copies in &self.groups {
            let is_any_named = copies.iter().any(|(_, is_named)| *is_named);
            let likelier = |one: usize, other: usize| if chances[other] > chances[one] { other } else { one };
            let likeliest = copies.iter().map(|(tool, _)| *tool).reduce(likelier);
            let leads =
                |(tool, is_named): &(usize, bool)| if is_any_named { *is_named } else { Some(*tool) == likeliest };
            let mut freed = 0.0;
            for (tool, _) in copies.iter().filter(|copy| !leads(copy)) {
                let kept = chances[*tool] * if is_any_named { OTHER_ACCOUNT } else { SPARE_COPY };
                freed += std::mem::replace(&mut chances[*tool], kept) - kept;
            }
            let leaders = || copies.iter().filter(|copy| leads(copy) && open[copy.0]);
            let share = freed / leaders().count().max(1) as f32;
            leaders().for_each(|(tool, _)| chances[*tool] += share);
        }
    }
}

fn with_accounts(catalog: &Catalog, tools: &[usize]) -> Vec<Copy> {
    let names: Vec<Vec<String>> = tools.iter().map(|tool| words(catalog.at(*tool).name())).collect();
    let mut holders: KeyMap<usize> = KeyMap::default();
    for name in &names {
        name.iter()
            .collect::<HashSet<_>>()
            .into_iter()
            .for_each(|word| *holders.entry(Key::of(word)).or_default() += 1);
    }
    let copy = |(tool, mut account): (&usize, Vec<String>)| {
        account.retain(|word| holders[&Key::of(word)] < tools.len());
        Copy { tool: *tool, account }
    };
    tools.iter().zip(names).map(copy).collect()
}

/// Which of `copies` have their account among `words`; `None` if none has.
fn named_in(words: &HashSet<String>, copies: &[Copy]) -> Option<Vec<bool>> {
    let found = |copy: &Copy| copy.account.iter().filter(|word| words.contains(*word)).count();
    let most = copies.iter().map(found).max().filter(|most| *most > 0)?;
    Some(copies.iter().map(|copy| found(copy) == most || found(copy) == copy.account.len().max(1)).collect())
}
