//! Where requests carry their keys.

use http::{HeaderMap, Uri};

const HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

/// Every key that a request gives, without its scheme.
pub(crate) fn credentials<'a>(headers: &'a HeaderMap, uri: &'a Uri) -> impl Iterator<Item = &'a [u8]> {
    let in_headers = HEADERS.iter().filter_map(|name| Some(headers.get(*name)?.as_bytes()));
    let pairs = uri.query().into_iter().flat_map(|query| query.split('&'));
    let in_query = pairs.filter_map(|pair| Some(pair.strip_prefix("key=")?.as_bytes()));
    in_headers.chain(in_query).map(|credential| credential.strip_prefix(b"Bearer ").unwrap_or(credential))
}
