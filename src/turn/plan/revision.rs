//! How the client's tools differ from those that its conversation opened with, and whether the opening survives that.

use std::collections::{BTreeSet, HashSet};

use crate::ledger::{Entry, Form};
use crate::turn::request::Request;

/// More names than this, added and removed, are not worth a note.
const MAX_NAMES: usize = 200;

/// The tools that have come and gone since the opening.
#[derive(Default)]
pub(super) struct Revision<'a> {
    pub added: Vec<usize>,
    pub removed: Vec<&'a str>,
}

impl<'a> Revision<'a> {
    pub fn of(request: &'a Request) -> Self {
        let Some(listing) = &request.context().recall().listing else { return Self::default() };
        let listed: HashSet<&str> = listing.tools.iter().map(String::as_str).collect();
        Self {
            added: request.tools_where(|tool| !listed.contains(request.name(tool))),
            removed: listing
                .tools
                .iter()
                .map(String::as_str)
                .filter(|name| request.tools().get(name).is_none())
                .collect(),
        }
    }
}

/// Whether the opening of `entry`, the conversation's latest, can be written again from the request's tools.
pub(super) fn spares_opening(request: &Request, entry: &Entry) -> bool {
    let (opening, toolset, recall) = (&entry.opening, &request.wire().toolset, request.context().recall());
    if opening.catalog == request.catalog().digest {
        return true;
    }
    let Revision { added, removed } = Revision::of(request);
    let is_listed = opening.listing == toolset.listing_digest || recall.listing.is_some();
    let shown: Option<Vec<usize>> = match opening.form {
        Form::Untouched => None,
        Form::Everything => Some((0..toolset.entries.len()).collect()),
        Form::Trimmed => {
            let mut names: BTreeSet<&str> = recall.given_tools(&opening.epoch);
            names.extend(opening.rounds.iter().flatten().map(String::as_str));
            names.into_iter().map(|name| request.tools().position(name)).collect()
        }
    };
    is_listed
        && added.len() + removed.len() <= MAX_NAMES
        && shown.is_some_and(|shown| toolset.digest_of(shown) == entry.shown)
}
