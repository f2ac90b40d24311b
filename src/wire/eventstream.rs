//! AWS's binary event stream, as named JSON texts.
//!
//! An event reads as `{"its type": payload}`, without a name. A `chunk` wraps a model's own event, and reads as that.
//! An exception reads as its payload with a `__type`, under the name `error`.

use aws_smithy_eventstream::frame::{read_message_from, write_message_to};
use aws_smithy_types::base64;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use bytes::Bytes;

use super::bedrock::ERROR_TYPE;
use crate::json::{Json, Object, object};

pub(super) const CONTENT_TYPE: &str = "application/vnd.amazon.eventstream";
const CHUNK: &str = "chunk";
const ERROR: &str = "error";

/// The length of the message with which `bytes` begin, once that is known.
pub(crate) fn message_length(bytes: &[u8]) -> Option<usize> {
    usize::try_from(u32::from_be_bytes(*bytes.first_chunk()?)).ok()
}

/// The name and the text of one whole message; `None` if it is damaged.
pub(crate) fn read_message(bytes: &[u8]) -> Option<(&'static str, String)> {
    /// Two lengths, and two checksums.
    const OVERHEAD: usize = 16;
    // The library trusts the headers' length to fit.
    message_length(bytes.get(4..)?).filter(|headers| *headers <= bytes.len().saturating_sub(OVERHEAD))?;
    let message = read_message_from(bytes).ok()?;
    let header = |name: &str| {
        let found = message.headers().iter().find(|header| header.name().as_str() == name)?;
        Some(found.value().as_string().ok()?.as_str())
    };
    let text = String::from_utf8_lossy(message.payload());
    let payload = if text.is_empty() { Some(Object::default()) } else { Object::parse((*text).into()) };
    let (name, event) = match (header(":message-type")?, header(":event-type")) {
        ("event", Some(CHUNK)) => {
            return Some((CHUNK, String::from_utf8(base64::decode(&*payload?.text("bytes")).ok()?).ok()?));
        }
        ("event", kind) => ("", Object::default().with(kind?, payload?)),
        _ => {
            let mut error = payload.unwrap_or_else(|| object! {"message": &*text});
            header(":error-message").into_iter().for_each(|message| error.set("message", message));
            (ERROR, error.with(ERROR_TYPE, header(":exception-type").or(header(":error-code")).unwrap_or_default()))
        }
    };
    Some((name, Json::from(event).to_string()))
}

/// The reverse of [`read_message`]. Any name but `error` makes a chunk.
pub(super) fn write_message(name: &str, data: &str, out: &mut Vec<u8>) {
    let event = || Object::parse(data.into()).unwrap_or_default();
    match name {
        "" => event().members().for_each(|(kind, payload)| write("event", &kind, payload.clone(), out)),
        ERROR => {
            let mut error = event();
            let kind = error.remove(ERROR_TYPE).map(|kind| kind.text()).unwrap_or_default();
            if let Some(message) = error.open("error").get("message").filter(|_| !error.has("message")) {
                error.set("message", message);
            }
            write("exception", &exception_type(&kind), error.without("type").into(), out);
        }
        _ => write("event", CHUNK, object! {"bytes": base64::encode(data)}.into(), out),
    }
}

/// In a stream, `ThrottlingException` is `throttlingException`.
fn exception_type(kind: &str) -> String {
    let mut letters = kind.chars();
    match letters.next() {
        Some(first) => first.to_lowercase().chain(letters).collect(),
        None => "modelStreamErrorException".to_owned(),
    }
}

fn write(message_type: &str, kind: &str, payload: Json, out: &mut Vec<u8>) {
    let headers = [
        (format!(":{message_type}-type"), kind),
        (":content-type".to_owned(), "application/json"),
        (":message-type".to_owned(), message_type),
    ];
    let headers = headers.map(|(name, value)| Header::new(name, HeaderValue::String(value.to_owned().into())));
    let payload: Bytes = payload.into_bytes();
    let mut message = Vec::new();
    // It fails only for a header or a payload that no message could have brought.
    if write_message_to(&Message::new_from_parts(headers.into(), payload), &mut message).is_ok() {
        out.append(&mut message);
    }
}
