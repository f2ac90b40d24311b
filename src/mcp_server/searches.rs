//! The latest searches, so that `--learn` can tell which of them led to a call.

use std::collections::VecDeque;

use crate::routing::Example;

const KEPT: usize = 64;
/// A tool that was needed and not among the matches teaches more than one that was.
const MISSED_EMPHASIS: f32 = 2.0;

pub(super) struct Search {
    pub client: u64,
    pub query: String,
    pub matches: Vec<String>,
    pub related: Vec<String>,
    pub called: Vec<String>,
}

/// Newest first.
#[derive(Default)]
pub(super) struct Searches(VecDeque<Search>);

impl Searches {
    pub fn add(&mut self, search: Search) {
        self.0.truncate(KEPT - 1);
        self.0.push_front(search);
    }

    /// What a successful call of `tool` teaches. Over HTTP without sessions every request is a new client, so a
    /// search that showed the tool counts whoever made it.
    pub fn example(&mut self, client: u64, tool: &str) -> Option<Example> {
        let holds = |names: &[String]| names.iter().any(|name| name == tool);
        let showed = self.0.iter().position(|search| holds(&search.matches) || holds(&search.related));
        // A search that has led to no call yet has missed, and the model went by the name.
        let latest = self.0.iter().position(|search| search.client == client);
        let missed = latest.filter(|at| self.0[*at].called.is_empty());
        let search = &mut self.0[showed.into_iter().chain(missed).min()?];
        if holds(&search.called) {
            return None;
        }
        let emphasis = if holds(&search.matches) { 1.0 } else { MISSED_EMPHASIS };
        let after = search.called.last().cloned();
        search.called.push(tool.to_owned());
        Some(Example { request: search.query.clone(), called: vec![(tool.to_owned(), emphasis)], after })
    }
}
