//! Reading a stream by degrees.

use std::io::Read;

use reqwest::blocking::Response;

use crate::client::Reply;
use crate::wire::{WIRES, Wire};

/// Its first delta is `Zulu`, well before the provider's pause in the middle.
pub const LONG_TEXT: &str = "Zulu time is the same all over the world, which is why pilots, sailors and \
                         weather stations all agree to use it for their logs and their plans.";

pub fn streams() -> impl Iterator<Item = Wire> {
    WIRES.into_iter().filter(|wire| wire.streams())
}

pub fn read_until(response: &mut Response, seen: &mut Vec<u8>, enough: impl Fn(&str) -> bool) {
    let mut buffer = [0; 16_384];
    while !enough(&String::from_utf8_lossy(seen)) {
        let size = response.read(&mut buffer).expect("more of the stream");
        assert_ne!(size, 0, "the stream ended early");
        seen.extend(&buffer[..size]);
    }
}

pub fn read_rest(mut response: Response, mut seen: Vec<u8>) -> Reply {
    response.read_to_end(&mut seen).unwrap();
    Reply {
        status: response.status().as_u16(),
        headers: response.headers().clone(),
        body: String::from_utf8(seen).unwrap(),
    }
}

/// The stream ends in an error, and holds nothing that a client takes for a clean ending.
#[track_caller]
pub fn assert_broken_off(body: &str) {
    assert!(body.contains("\"error\""), "no error in {body:.2000}");
    for success in ["message_stop", "response.completed", "\"stop\"", "STOP", "[DONE]"] {
        assert!(!body.contains(success), "a broken answer ends with {success}");
    }
}
