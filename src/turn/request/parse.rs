//! From a request's bytes to what its format reads in them.

use std::sync::Arc;

use bytes::Bytes;
use bytestring::ByteString;
use http::header::CONTENT_ENCODING;

use crate::fault::Fault;
use crate::json::Json;
use crate::turn::exchange::Inbound;
use crate::upstream::{Undecoded, decompress};
use crate::wire;

pub(in crate::turn) struct Parsed {
    /// The body, decompressed.
    pub bytes: Bytes,
    /// Its tools are not yet read.
    pub wire: wire::Request,
}

/// `None` where the body is no request of its format. `known` may give the tools with which a text starts.
pub(in crate::turn) fn parse(
    inbound: &Inbound,
    max_body: usize,
    known: impl Fn(&str) -> Option<Json>,
) -> Result<Option<Parsed>, Fault> {
    let bytes = match decompress(&inbound.headers, &inbound.body, max_body) {
        Ok(bytes) => bytes,
        Err(Undecoded::Unreadable) => return Ok(None),
        Err(Undecoded::TooLarge) => return Err(Fault::BodyTooLarge { limit: max_body }),
    };
    if let Some(reservation) = &inbound.reservation
        && inbound.headers.contains_key(CONTENT_ENCODING)
    {
        reservation.grow(bytes.len())?;
    }
    let body = ByteString::try_from(bytes.clone()).ok().and_then(|text| wire::parse_body(text, known));
    Ok(body.and_then(|body| {
        let view = Arc::new(inbound.format.read(&body, &inbound.uri)?);
        Some(Parsed { bytes, wire: wire::Request { body, view, toolset: Arc::default() } })
    }))
}
