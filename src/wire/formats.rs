//! The formats that are served, and which of them a request is in.

use http::{HeaderMap, Uri};

use super::format::{Endpoint, Format};
use super::{anthropic, chat, gemini, responses};

/// For tools that come without a request, and requests that no format claims.
pub(crate) static DEFAULT_FORMAT: &dyn Format = &chat::Chat;

pub(crate) static FORMATS: [&dyn Format; 4] =
    [&chat::Chat, &responses::Responses, &anthropic::Anthropic, &gemini::Gemini];

/// The format and endpoint of a POST to `path`.
pub(crate) fn detect(path: &str) -> Option<(&'static dyn Format, Endpoint)> {
    let path = path.trim_end_matches('/');
    FORMATS.iter().find_map(|format| Some((*format, format.endpoint(path)?)))
}

/// The format whose provider should get a request, also for paths that we only forward.
pub(crate) fn owner(uri: &Uri, headers: &HeaderMap) -> &'static dyn Format {
    let by_path = detect(uri.path()).map(|(format, _)| format);
    by_path.or_else(|| FORMATS.iter().copied().find(|format| format.claims(uri, headers))).unwrap_or(DEFAULT_FORMAT)
}

/// The format of that name, in any letter case.
pub(crate) fn format_named(name: &str) -> Option<&'static dyn Format> {
    FORMATS.into_iter().find(|format| format.name().eq_ignore_ascii_case(name))
}
