//! Whether a request is served at all.

use http::header::UPGRADE;
use http::request::Parts;
use http::{HeaderValue, Method};

use super::headers;
use super::settings::Front;
use crate::fault::Fault;

pub(super) fn admit(front: &Front, head: &Parts) -> Result<(), Fault> {
    let given = head.headers.get(headers::KEY).map_or(&[][..], HeaderValue::as_bytes);
    // Hashes are compared in constant time.
    if front.client_key.as_ref().is_some_and(|key| blake3::hash(key.as_bytes()) != blake3::hash(given)) {
        return Err(Fault::WrongKey);
    }
    if head.headers.get(UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Err(Fault::WebSocket);
    }
    let path = head.uri.path();
    let climbs = |segment: &str| segment.to_lowercase().replace("%2e", ".") == "..";
    if head.method == Method::CONNECT || !path.starts_with('/') || path.split(['/', '\\']).any(climbs) {
        return Err(Fault::PathEscapes);
    }
    Ok(())
}
