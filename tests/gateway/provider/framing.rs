//! Turns answers and errors into HTTP responses.

use std::io::Write;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::model::Ending;
use crate::eventstream;
use crate::json::text;
use crate::wire::{Delivery, Format};

/// Odd and small, so that network reads end inside events and inside characters.
const PIECE: usize = 61;

pub fn error_body(format: Format, status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    match format {
        Format::Chat | Format::Responses => {
            json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
        }
        Format::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Format::Gemini => json!({"error": {"code": status, "message": message, "status": kind.to_uppercase()}}),
        Format::Converse => json!({"message": message}),
        Format::Ollama => json!({"error": message}),
    }
}

pub fn respond(status: u16, content_type: &str, body: Body) -> Response {
    let mut response =
        Response::builder().status(status).header("content-type", content_type).header("x-request-id", "req_7");
    if status == 429 {
        response = response.header("retry-after", "11");
    } else if status == 307 {
        response = response.header("location", "/moved");
    }
    response.body(body).expect("valid headers")
}

pub fn document(status: u16, value: &Value, gzip: bool) -> Response {
    encode(status, "application/json", value.to_string(), gzip)
}

fn encode(status: u16, content_type: &str, body: String, gzip: bool) -> Response {
    if !gzip {
        return respond(status, content_type, body.into());
    }
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(body.as_bytes()).expect("writes to memory");
    let mut response = respond(status, content_type, encoder.finish().expect("writes to memory").into());
    response.headers_mut().insert("content-encoding", "gzip".parse().expect("a valid header"));
    response
}

pub fn streamed(format: Format, delivery: Delivery, mut events: Vec<Value>, ending: Ending, gzip: bool) -> Response {
    let half = events.len() / 2;
    let broken = matches!(ending, Ending::Error);
    if broken {
        events.truncate(half);
        events.push(match format {
            Format::Responses => {
                json!({"type": "error", "code": "server_error", "message": "overloaded", "sequence_number": half})
            }
            _ => error_body(format, 503, "overloaded"),
        });
    }
    let frame = |(index, event): (usize, &Value)| match (format, delivery) {
        (_, Delivery::Array) => format!("{}{event:#}", if index == 0 { "[" } else { "\n,\r\n" }),
        (Format::Gemini, _) => format!("data: {event}\r\n\r\n"),
        (Format::Ollama, _) => format!("{event}\n"),
        (Format::Chat, _) => format!("data: {event}\n\n"),
        _ => format!("event: {}\ndata: {event}\n\n", text(&event["type"])),
    };
    let mut frames: Vec<_> = events.iter().enumerate().map(frame).collect();
    if delivery == Delivery::Array {
        frames.push("\n]".into());
    } else if format == Format::Chat && !broken {
        frames.push("data: [DONE]\n\n".into());
    }
    let content_type = match (format, delivery) {
        (_, Delivery::Array) => "application/json",
        (Format::Ollama, _) => "application/x-ndjson",
        _ => "text/event-stream",
    };
    if gzip {
        return encode(200, content_type, frames.concat(), true);
    }
    in_halves(content_type, &frames[..half], &frames[half..], ending)
}

/// A stream of Bedrock's.
pub fn binary(format: Format, events: Vec<Value>, ending: Ending) -> Response {
    let half = events.len() / 2;
    let wrapped = |event: Value| if format == Format::Converse { event } else { eventstream::chunk(&event) };
    let mut events: Vec<Value> = events.into_iter().map(wrapped).collect();
    if matches!(ending, Ending::Error) {
        events.splice(half.., [json!({"serviceUnavailableException": {"message": "overloaded"}})]);
    }
    let frames: Vec<_> = events.iter().map(eventstream::write).collect();
    in_halves(eventstream::CONTENT_TYPE, &frames[..half], &frames[half..], ending)
}

/// `ending` says what happens between the halves.
pub fn in_halves<T: AsRef<[u8]>>(content_type: &str, first: &[T], second: &[T], ending: Ending) -> Response {
    let second = if matches!(ending, Ending::Cut) { &[] } else { second };
    let middle = stream::once(async move {
        match ending {
            Ending::Pause(gate) => gate.opened().await,
            Ending::Die => return Err(std::io::Error::other("the provider died")),
            _ => {}
        }
        Ok(Bytes::new())
    });
    let body = stream::iter(pieces(first)).map(Ok).chain(middle).chain(stream::iter(pieces(second)).map(Ok));
    let flushed = body.then(|piece| async {
        tokio::task::yield_now().await;
        piece
    });
    respond(200, content_type, Body::from_stream(flushed))
}

fn pieces(frames: &[impl AsRef<[u8]>]) -> Vec<Bytes> {
    // Events that echo a whole catalog would make thousands of pieces.
    let cut = frames.iter().map(AsRef::as_ref).flat_map(|frame: &[u8]| frame.chunks(PIECE.max(frame.len() / 5)));
    cut.map(Bytes::copy_from_slice).collect()
}
