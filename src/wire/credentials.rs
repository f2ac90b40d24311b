//! Where requests carry their keys, and whom those stand for.

use http::header::AUTHORIZATION;
use http::{HeaderMap, Uri};

use super::vertex;

const HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

/// Every key that a request gives, without its scheme.
fn credentials<'a>(headers: &'a HeaderMap, uri: &'a Uri) -> impl Iterator<Item = &'a [u8]> {
    let in_headers = HEADERS.iter().filter_map(|name| Some(headers.get(*name)?.as_bytes()));
    let pairs = uri.query().into_iter().flat_map(|query| query.split('&'));
    let in_query = pairs.filter_map(|pair| Some(pair.strip_prefix("key=")?.as_bytes()));
    in_headers.chain(in_query).map(|credential| credential.strip_prefix(b"Bearer ").unwrap_or(credential))
}

/// What a SigV4 `Authorization` header says of its key.
pub(crate) struct Signature<'a> {
    key_id: &'a str,
    pub region: &'a str,
    pub service: &'a str,
}

impl<'a> Signature<'a> {
    pub fn of(headers: &'a HeaderMap) -> Option<Self> {
        let fields = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("AWS4-HMAC-SHA256")?;
        let mut scope = fields.split_once("Credential=")?.1.split('/');
        Some(Self { key_id: scope.next()?, region: scope.nth(1)?, service: scope.next()? })
    }
}

/// Whether an AWS signature of any kind covers the request, so that an edit would void it.
pub(crate) fn is_signed(headers: &HeaderMap, uri: &Uri) -> bool {
    headers.get(AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"AWS4-"))
        || uri.query().is_some_and(|query| query.contains("X-Amz-Signature="))
}

/// What tells a request's sender from others, and stays the same while signatures and hourly tokens change.
///
/// A project is only the client's claim. But nothing is kept or answered unless `upstream` lets its token use that.
pub(crate) fn identity(headers: &HeaderMap, uri: &Uri, upstream: &dyn std::fmt::Display) -> Vec<Vec<u8>> {
    if let Some(Signature { key_id, .. }) = Signature::of(headers) {
        // A role's keys change with their token, and nothing else in the request names the role.
        let lasting = if headers.contains_key("x-amz-security-token") { "" } else { key_id };
        return vec![b"aws".into(), lasting.into()];
    }
    let keys: Vec<Vec<u8>> = credentials(headers, uri).map(Vec::from).collect();
    let is_hourly = || vertex::claude(uri.path()).is_some() || keys.iter().any(|key| key.starts_with(b"ya29."));
    match vertex::project(uri.path()).filter(|_| is_hourly()) {
        Some(project) => vec![b"vertex".into(), upstream.to_string().into(), project.into()],
        None => keys,
    }
}
