//! Why a needed tool was not picked.

use serde::Serialize;

use super::cases::Suite;
use super::score::Missed;
use super::strategy::Runner;
use crate::catalog::Tool;
use crate::error::Result;
use crate::routing::explain;
use crate::select::shared_terms;
use crate::text::{head, is_chinese};

const QUOTED_BYTES: usize = 160;

#[derive(Serialize)]
pub(super) struct Miss {
    pub case: String,
    pub request: String,
    pub tool: String,
    /// Its place in the ranking, from 1.
    pub rank: usize,
    pub reason: String,
    /// The first picks, each with its reason.
    pub instead: Vec<String>,
}

impl Runner<'_> {
    /// The `count` needed tools that were ranked lowest.
    pub async fn worst(&self, suite: &Suite, missed: Vec<Missed<'_>>, count: usize) -> Result<Vec<Miss>> {
        let mut misses = Vec::new();
        for (case, tools) in missed {
            let catalog = &suite.catalogs[case.catalog];
            let selection = explain(&self.engine.router, catalog, &case.messages).await?.selection;
            let leaders = selection.picks.iter().filter(|pick| !pick.reason.is_unasked()).take(3);
            let instead: Vec<String> = leaders.map(|pick| format!("{} ({})", pick.tool.name, pick.reason)).collect();
            for (at, tool) in tools.into_iter().filter_map(|name| catalog.position(name).zip(catalog.get(name))) {
                let behind = selection.rest.iter().position(|other| *other == at).unwrap_or(0);
                misses.push(Miss {
                    case: case.id.clone(),
                    request: head(case.request(), QUOTED_BYTES).to_owned(),
                    tool: tool.name.clone(),
                    rank: selection.picks.len() + behind + 1,
                    reason: reason(case.request(), tool),
                    instead: instead.clone(),
                });
            }
        }
        misses.sort_by_key(|miss| std::cmp::Reverse(miss.rank));
        misses.truncate(count);
        Ok(misses)
    }
}

fn reason(request: &str, tool: &Tool) -> String {
    match shared_terms(request, tool) {
        _ if tool.description.trim().is_empty() => "it has no description".to_owned(),
        _ if is_chinese(request) != is_chinese(&tool.description) => {
            "it is described in another language than the request's".to_owned()
        }
        terms if terms.is_empty() => "it shares no word with the request".to_owned(),
        terms => format!("other tools fit better; it shares {}", terms[..terms.len().min(4)].join(", ")),
    }
}
