//! Plain HTTP, and the framing of server-sent events.

use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::eventstream;

/// Only there to end a test that hangs.
pub const PATIENCE: Duration = Duration::from_secs(240);

pub fn request(method: Method, url: &str) -> RequestBuilder {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| {
        // No pool: tests kill gateways, and a later one may get the same port.
        let builder = Client::builder().no_proxy().no_gzip().redirect(reqwest::redirect::Policy::none());
        builder.pool_max_idle_per_host(0).timeout(PATIENCE).build().unwrap()
    });
    CLIENT.request(method, url)
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A binary stream has become one event to a line.
    pub body: String,
}

impl Reply {
    pub fn read(mut response: Response) -> Self {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        if headers.get("content-type").is_some_and(|kind| kind == eventstream::CONTENT_TYPE) {
            return Self { status, headers, body: eventstream::as_lines(&response.bytes().expect("a complete body")) };
        }
        let mut body = String::new();
        match headers.get("content-encoding") {
            Some(encoding) if encoding == "gzip" => flate2::read::GzDecoder::new(response).read_to_string(&mut body),
            _ => response.read_to_string(&mut body),
        }
        .expect("a complete UTF-8 body");
        Self { status, headers, body }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// One of the gateway's `x-toolsieve-*` figures.
    #[track_caller]
    pub fn figure(&self, name: &str) -> usize {
        let value = self.header(&format!("x-toolsieve-{name}"));
        value.parse().unwrap_or_else(|_| panic!("x-toolsieve-{name} is {value:?}"))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {:.500}", self.body))
    }

    /// The events of a binary stream or of one in lines, without those that only keep it alive.
    pub fn lines(&self) -> Vec<Value> {
        assert!(self.body.ends_with('\n'), "the stream ends inside an event: {:.500}", self.body);
        let events = self.body.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
        events.filter(|event| event["ping"].is_null()).collect()
    }

    /// The events of a stream. `named` ones repeat their type on an `event:` line.
    pub fn events(&self, named: bool, terminator: Option<&str>) -> Vec<Value> {
        assert!(self.header("content-type").starts_with("text/event-stream"));
        let stream = self.body.replace("\r\n", "\n");
        assert!(stream.ends_with("\n\n"), "the stream ends inside an event");
        let field =
            |frame: &str, name: &str| frame.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()));
        let mut frames: Vec<_> =
            stream.split("\n\n").filter_map(|frame| Some((field(frame, "event:"), field(frame, "data:")?))).collect();
        if terminator.is_some() {
            assert_eq!(frames.pop().map(|(_, data)| data).as_deref(), terminator);
        }
        let parse = |(name, data): (Option<String>, String)| {
            let event: Value = serde_json::from_str(&data).unwrap_or_else(|error| panic!("{error}: {data}"));
            assert_eq!(name.as_deref(), event["type"].as_str().filter(|_| named));
            assert!(event["error"].is_null() && event["type"] != "error", "an error in the stream: {event}");
            event
        };
        frames.into_iter().map(parse).collect()
    }
}
