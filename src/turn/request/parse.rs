//! From a request's bytes to what its format reads in them.

use std::sync::Arc;

use bytes::Bytes;
use bytestring::ByteString;
use http::header::CONTENT_ENCODING;

use crate::fault::Fault;
use crate::json::{Json, count_values};
use crate::turn::exchange::Inbound;
use crate::upstream::{Undecoded, decompress};
use crate::wire;

/// A larger body takes long enough to read that it must not be read on an async worker.
pub(in crate::turn) const LARGE_BYTES: usize = 1 << 20;
/// A message has at least a role and a content.
const VALUES_PER_ITEM: usize = 2;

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
    let reservation = inbound.reservation.as_deref();
    if let Some(reservation) = reservation.filter(|_| inbound.headers.contains_key(CONTENT_ENCODING)) {
        reservation.grow(bytes.len())?;
    }
    let Ok(text) = ByteString::try_from(bytes.clone()) else { return Ok(None) };
    // A body of tiny items takes a hundred times its size once it is read, so a large one is counted first.
    let counted = if text.len() > LARGE_BYTES { count_values(&text) / VALUES_PER_ITEM } else { 0 };
    if let Some(reservation) = reservation {
        if !reservation.could_hold(counted) {
            return Ok(None);
        }
        reservation.grow_for_copies(bytes.len())?;
        reservation.grow_for_items(counted)?;
    }
    let Some(body) = wire::parse_body(text, known) else { return Ok(None) };
    let Some(mut view) = inbound.format.read(&body, &inbound.uri) else { return Ok(None) };
    view.model = inbound.options.model.clone().unwrap_or(view.model);
    if let Some(reservation) = reservation {
        reservation.grow_for_items(view.items.len().saturating_sub(counted))?;
    }
    Ok(Some(Parsed { bytes, wire: wire::Request { body, view: Arc::new(view), toolset: Arc::default() } }))
}
