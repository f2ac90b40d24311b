//! Compressed bodies.

use std::io::Read;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Undecoded {
    TooLarge,
    /// Damaged, or in an encoding that we do not read.
    Unreadable,
}

/// `body` without its `Content-Encoding`, if that is at most `limit` bytes.
pub(crate) fn decompress(headers: &HeaderMap, body: &Bytes, limit: usize) -> Result<Bytes, Undecoded> {
    let encoding = headers.get(CONTENT_ENCODING).map(|name| name.as_bytes().trim_ascii().to_ascii_lowercase());
    let source: Box<dyn Read> = match encoding.as_deref() {
        None | Some(b"identity" | b"") => return Ok(body.clone()),
        Some(b"gzip" | b"x-gzip") => Box::new(flate2::read::MultiGzDecoder::new(&body[..])),
        Some(b"deflate") => Box::new(flate2::read::ZlibDecoder::new(&body[..])),
        Some(b"zstd") => Box::new(zstd::Decoder::new(&body[..]).map_err(|_| Undecoded::Unreadable)?),
        Some(_) => return Err(Undecoded::Unreadable),
    };
    let mut plain = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut plain).map_err(|_| Undecoded::Unreadable)?;
    if plain.len() > limit { Err(Undecoded::TooLarge) } else { Ok(plain.into()) }
}
