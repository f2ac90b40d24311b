//! Where our part of the system prompt goes, in a request that marks the end of what is to be cached.

use crate::json::{Json, Object};

const KEYS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// Whether `value` may hold a marker. It is not opened, so a text that quotes one counts too.
pub(super) fn has_marker(value: &Json) -> bool {
    KEYS.iter().any(|key| memchr::memmem::find(value.as_str().as_bytes(), format!("\"{key}\"").as_bytes()).is_some())
}

/// The parts of a system prompt that no later marker covers, with `ours` inside what is cached.
///
/// It follows the last marked part and takes that one's marker. Where only the tools are marked, with `of_tools`, it
/// comes first and gets the same. If it `stays_last`, it does either only where that is the end.
pub(super) fn with_cached_part(
    mut parts: Vec<Object>,
    mut ours: Object,
    of_tools: Option<Json>,
    stays_last: bool,
) -> Vec<Object> {
    let marked = parts.iter().rposition(|part| KEYS.iter().any(|key| part.has(key)));
    let place = marked.map(|at| at + 1).or(of_tools.is_some().then_some(0));
    let Some(place) = place.filter(|place| !stays_last || *place == parts.len()) else {
        parts.push(ours);
        return parts;
    };
    let markers: Vec<(&str, Json)> = match marked {
        Some(at) => KEYS.into_iter().filter_map(|key| Some((key, parts[at].remove(key)?))).collect(),
        None => of_tools.map(|marker| (KEYS[0], marker)).into_iter().collect(),
    };
    markers.into_iter().for_each(|(key, marker)| ours.set(key, marker));
    parts.insert(place, ours);
    parts
}
