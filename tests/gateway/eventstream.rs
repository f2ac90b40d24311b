//! AWS's binary event stream. An event is `{"its type": payload}`, and an exception's type ends in `Exception`.

use aws_smithy_eventstream::frame::{read_message_from, write_message_to};
use aws_smithy_types::base64;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};

use crate::json::text;

pub const CONTENT_TYPE: &str = "application/vnd.amazon.eventstream";

pub fn write(event: &Value) -> Vec<u8> {
    let (kind, payload) = event.as_object().unwrap().iter().next().unwrap();
    let class = if kind.ends_with("Exception") { "exception" } else { "event" };
    let headers = [
        (format!(":{class}-type"), &**kind),
        (":content-type".into(), "application/json"),
        (":message-type".into(), class),
    ];
    let headers = headers.map(|(name, value)| Header::new(name, HeaderValue::String(value.to_owned().into())));
    let mut bytes = Vec::new();
    write_message_to(&Message::new_from_parts(headers.into(), payload.to_string()), &mut bytes).unwrap();
    bytes
}

/// A model's own event, as InvokeModel wraps it.
pub fn chunk(event: &Value) -> Value {
    json!({"chunk": {"bytes": base64::encode(event.to_string())}})
}

/// Each event on a line of its own, with chunks unwrapped.
pub fn as_lines(mut bytes: &[u8]) -> String {
    let mut lines = String::new();
    while !bytes.is_empty() {
        let message = read_message_from(&mut bytes).expect("a whole message");
        let header = |name: &str| {
            let found = message.headers().iter().find(|header| header.name().as_str() == name);
            found.expect(name).value().as_string().unwrap().as_str()
        };
        let kind = header(&format!(":{}-type", header(":message-type")));
        assert_eq!(kind.ends_with("Exception"), header(":message-type") == "exception");
        let payload: Value = serde_json::from_slice(message.payload()).unwrap();
        lines += &match kind {
            "chunk" => String::from_utf8(base64::decode(text(&payload["bytes"])).unwrap()).unwrap(),
            _ => json!({kind: payload}).to_string(),
        };
        lines.push('\n');
    }
    lines
}
