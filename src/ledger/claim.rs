//! Whose an entry is. Many people share a key, and two of their conversations can lead to one anchor.

use super::anchor::{Anchor, Basis};
use super::entry::Entry;

/// How well an entry fits the answer under whose key it was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// The model read exactly the same before it gave that answer.
    Certain,
    /// The client has changed something since, and no other conversation is known to have this key.
    Likely,
    Foreign,
}

pub(super) fn fit(entry: &Entry, basis: Basis, anchor: &Anchor) -> Fit {
    let is_likely = match (&entry.origin, basis) {
        (Some(origin), _) if *origin == anchor.origin => return Fit::Certain,
        _ if entry.contested => false,
        (None, _) => true,
        (Some(origin), Basis::Id) => {
            anchor.by_reference || entry.fingerprint == anchor.fingerprint || origin.words == anchor.origin.words
        }
        (Some(origin), Basis::Conversation | Basis::Origin) => origin.history == anchor.origin.history,
    };
    if is_likely { Fit::Likely } else { Fit::Foreign }
}

/// What a new answer does about the entry that stands under one of its keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim {
    /// That entry serves this conversation too.
    Share,
    /// It is that of this very answer's beginning.
    Replace,
    /// It is another conversation's, which alone may find it from now on.
    Contest,
}

/// `is_joined` says that the answer completes an unfinished one.
pub(super) fn claim(standing: &Entry, basis: Basis, anchor: &Anchor, is_joined: bool) -> Claim {
    let Some(origin) = &standing.origin else {
        return match basis {
            Basis::Id if is_joined => Claim::Replace,
            Basis::Id => Claim::Contest,
            Basis::Conversation | Basis::Origin => Claim::Share,
        };
    };
    // A clock or the tools may have changed between the two parts of an answer.
    let is_own_beginning =
        is_joined && basis == Basis::Id && !standing.contested && origin.words == anchor.origin.words;
    match *origin == anchor.origin {
        _ if is_own_beginning => Claim::Replace,
        true => Claim::Share,
        false => Claim::Contest,
    }
}
