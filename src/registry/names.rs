//! What a tool's name may be.

use std::collections::{HashMap, HashSet};

use crate::helpers::{NEED_TOOL, USE_TOOL};

/// The longest name that every provider takes.
pub(super) const MAX_NAME: usize = 64;

pub(super) const RESERVED_TOOLS: [&str; 2] = [NEED_TOOL, USE_TOOL];

const HASH_LETTERS: usize = 8;

pub(super) fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-".contains(letter)
}

/// MCP allows names that providers do not.
pub(crate) fn legal(name: &str) -> String {
    name.chars().map(|letter| if is_name_letter(letter) { letter } else { '_' }).take(MAX_NAME).collect()
}

/// A legal name for each pair of a server and one of its things, none of them `taken` or shared: the thing's own,
/// else with its server's in front, else with a hash of both behind. The order of the pairs does not matter.
pub(crate) fn distinct(pairs: &[(&str, &str)], mut taken: HashSet<String>) -> Vec<String> {
    let forms: [fn(&str, &str) -> String; 2] = [|_, own| legal(own), |server, own| legal(&format!("{server}_{own}"))];
    let mut names: Vec<Option<String>> = vec![None; pairs.len()];
    for form in forms {
        let mut claims = HashMap::<String, Vec<usize>>::new();
        for (at, (server, own)) in pairs.iter().enumerate().filter(|(at, _)| names[*at].is_none()) {
            claims.entry(form(server, own)).or_default().push(at);
        }
        for (name, claimants) in claims.into_iter().filter(|(name, _)| !name.is_empty()) {
            if let ([only], true) = (&claimants[..], taken.insert(name.clone())) {
                names[*only] = Some(name);
            }
        }
    }
    let hashed = |(server, own): &(&str, &str)| {
        let (mut name, hash) = (legal(own), blake3::hash(format!("{server}\n{own}").as_bytes()).to_hex());
        name.truncate(MAX_NAME - HASH_LETTERS - 1);
        format!("{name}_{}", &hash[..HASH_LETTERS])
    };
    names.into_iter().zip(pairs).map(|(name, pair)| name.unwrap_or_else(|| hashed(pair))).collect()
}
