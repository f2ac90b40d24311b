//! The formats that are served, and which of them a request is in.

use http::{HeaderMap, Uri};

use super::anthropic::Anthropic;
use super::format::{Endpoint, Format, Vendor};
use super::{chat, converse, gemini, ollama, responses, vertex};

/// For tools that come without a request, and requests that no format claims.
pub(crate) static DEFAULT_FORMAT: &dyn Format = &chat::Chat;

pub(crate) static FORMATS: [&dyn Format; 8] = [
    &chat::Chat,
    &responses::Responses,
    &Anthropic::Direct,
    &gemini::Gemini,
    &Anthropic::Vertex,
    &Anthropic::Bedrock,
    &converse::Converse,
    &ollama::Ollama,
];

/// The format and endpoint of a POST to `path`.
pub(crate) fn detect(path: &str) -> Option<(&'static dyn Format, Endpoint)> {
    let path = path.trim_end_matches('/');
    FORMATS.iter().find_map(|format| Some((*format, format.endpoint(path)?)))
}

/// The format of a POST of `body` to `path`. Bedrock counts the tokens of two formats at one path.
pub(crate) fn detect_with(path: &str, body: &[u8]) -> Option<&'static dyn Format> {
    let path = path.trim_end_matches('/');
    FORMATS.into_iter().find(|format| format.endpoint(path).is_some_and(|endpoint| format.takes(endpoint, body)))
}

/// Whose upstreams may serve a request, the best first. `None` stands for the general one.
pub(crate) fn vendors(uri: &Uri, headers: &HeaderMap) -> Vec<Option<Vendor>> {
    let cloud = vertex::project(uri.path()).map(|_| Some(Vendor::Vertex));
    // Clouds and Ollama have upstreams of their own only since the first release, which went by the headers.
    let by_headers = FORMATS[..4].iter().copied().find(|format| format.claims(uri, headers)).unwrap_or(DEFAULT_FORMAT);
    let own = owner(uri, headers).vendor();
    let last_resort = (own > Vendor::Gemini).then(|| Some(by_headers.vendor()));
    cloud.into_iter().chain([Some(own), None]).chain(last_resort).collect()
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
