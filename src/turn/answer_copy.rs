//! Reads an answer that no client waits for, from all its bytes at once.

use bytes::Bytes;
use bytestring::ByteString;
use http::HeaderMap;

use crate::json::Object;
use crate::reroute::{StreamReader, read_stream};
use crate::upstream;
use crate::wire::{Answer, ErrorBody, Format, Framing};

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

/// Whether a `body` that came with a success's status holds an error.
pub(super) fn holds_error(format: &dyn Format, headers: &HeaderMap, body: &Bytes) -> bool {
    let Some(framing) = Framing::of(headers, body) else {
        return ByteString::try_from(body.clone()).ok().and_then(Object::parse).is_some_and(|it| ErrorBody::is_in(&it));
    };
    let mut reader = StreamReader::new(format, framing);
    reader.push(body);
    reader.error.is_some()
}
