//! Reads an answer that no client waits for, from all its bytes at once.

use bytes::Bytes;
use bytestring::ByteString;
use http::HeaderMap;

use crate::json::Object;
use crate::reroute::read_stream;
use crate::upstream;
use crate::wire::{Answer, Format, Framing};

/// A longer answer goes unread.
pub(super) const MAX_COPY_BYTES: usize = 8 << 20;

/// `copy` may be compressed, and may be a stream.
pub(super) fn read_copy(format: &dyn Format, headers: &HeaderMap, copy: Bytes) -> Option<Answer> {
    let body = upstream::decompress(headers, &copy, 4 * MAX_COPY_BYTES).ok()?;
    match Framing::of(headers, &body) {
        Some(framing) => read_stream(format, framing, &body),
        None => format.read_answer(Object::parse(ByteString::try_from(body).ok()?)?),
    }
}
