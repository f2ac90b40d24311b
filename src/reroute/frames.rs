//! Cuts a stream's bytes into the JSON text of its events.

use std::num::NonZeroUsize;

use serde::de::IgnoredAny;
use sse_core::{SseDecoder, SseEvent};

use crate::wire::{END_OF_STREAM, Framing, message_length, read_message};

#[derive(Debug)]
pub(crate) enum Broken {
    /// An event is over the limit.
    TooLarge,
    Malformed,
}

pub(super) struct Frame {
    /// Empty unless the stream names its events.
    pub name: String,
    pub data: String,
}

pub(super) enum Frames {
    Sse(Box<SseDecoder>),
    Array { rest: Vec<u8>, limit: usize, last_byte: u8 },
    Lines { rest: Vec<u8>, limit: usize },
    Binary { rest: Vec<u8>, limit: usize },
}

impl Frames {
    pub fn new(framing: Framing, limit: usize) -> Self {
        match framing {
            Framing::Sse => {
                Self::Sse(Box::new(SseDecoder::with_limit(NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN))))
            }
            Framing::Array => Self::Array { rest: Vec::new(), limit, last_byte: 0 },
            Framing::Lines => Self::Lines { rest: Vec::new(), limit },
            Framing::Binary => Self::Binary { rest: Vec::new(), limit },
        }
    }

    pub fn push(&mut self, mut chunk: &[u8]) -> Result<Vec<Frame>, Broken> {
        let mut frames = Vec::new();
        match self {
            Self::Sse(decoder) => {
                while let Some(event) = decoder.next(&mut chunk) {
                    if let SseEvent::Message(message) = event.map_err(|_| Broken::TooLarge)? {
                        let name = if message.event == "message" { String::new() } else { message.event.into_owned() };
                        frames.push(Frame { name, data: message.data });
                    }
                }
            }
            Self::Array { rest, limit, last_byte } => {
                *last_byte = *chunk.trim_ascii_end().last().unwrap_or(last_byte);
                rest.extend_from_slice(chunk);
                // Without a closing brace nothing can have ended, so a long image is scanned only once.
                if chunk.contains(&b'}') {
                    let taken = array_items(rest, &mut frames)?;
                    rest.drain(..taken);
                }
                if rest.len() > *limit || frames.iter().any(|frame| frame.data.len() > *limit) {
                    return Err(Broken::TooLarge);
                }
            }
            Self::Lines { rest, limit } => {
                for part in chunk.split_inclusive(|byte| *byte == b'\n') {
                    rest.extend_from_slice(part);
                    if rest.len() > *limit {
                        return Err(Broken::TooLarge);
                    }
                    if part.ends_with(b"\n") {
                        let data = String::from_utf8_lossy(std::mem::take(rest).trim_ascii()).into_owned();
                        frames.extend((!data.is_empty()).then(|| Frame { name: String::new(), data }));
                    }
                }
            }
            Self::Binary { rest, limit } => {
                rest.extend_from_slice(chunk);
                let taken = messages(rest, *limit, &mut frames)?;
                rest.drain(..taken);
            }
        }
        Ok(frames)
    }

    /// The last frames, and whether the stream ended between two. Some servers end their last event with the stream
    /// instead of a blank line.
    pub fn finish(&mut self) -> Result<(Vec<Frame>, bool), Broken> {
        let mut last = if matches!(self, Self::Binary { .. }) { Vec::new() } else { self.push(b"\n\n")? };
        let count = last.len();
        last.retain(|frame| frame.data == END_OF_STREAM || serde_json::from_str::<IgnoredAny>(&frame.data).is_ok());
        let is_tidy = match self {
            Self::Sse(_) | Self::Lines { .. } => last.len() == count,
            Self::Binary { rest, .. } => rest.is_empty(),
            Self::Array { rest, last_byte, .. } => !rest.contains(&b'{') && *last_byte == b']',
        };
        Ok((last, is_tidy))
    }
}

/// Returns how many bytes the whole messages took.
fn messages(bytes: &[u8], limit: usize, frames: &mut Vec<Frame>) -> Result<usize, Broken> {
    let mut at = 0;
    while let Some(length) = message_length(&bytes[at..]) {
        if length > limit {
            return Err(Broken::TooLarge);
        }
        let Some(message) = bytes[at..].get(..length) else { break };
        let (name, data) = read_message(message).ok_or(Broken::Malformed)?;
        frames.push(Frame { name: name.to_owned(), data });
        at += length;
    }
    Ok(at)
}

/// Returns how many bytes the whole items took.
fn array_items(bytes: &[u8], frames: &mut Vec<Frame>) -> Result<usize, Broken> {
    let mut at = 0;
    loop {
        at += bytes[at..].iter().take_while(|byte| b"[], \t\r\n".contains(byte)).count();
        // A bare number would end wherever the network cut it.
        if bytes.get(at).is_some_and(|byte| *byte != b'{') {
            return Err(Broken::Malformed);
        }
        let mut values = serde_json::Deserializer::from_slice(&bytes[at..]).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) => {
                let data = String::from_utf8_lossy(&bytes[at..at + values.byte_offset()]).into_owned();
                frames.push(Frame { name: String::new(), data });
                at += values.byte_offset();
            }
            Some(Err(error)) if !error.is_eof() => return Err(Broken::Malformed),
            _ => return Ok(at),
        }
    }
}
