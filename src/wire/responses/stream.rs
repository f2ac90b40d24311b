//! A streamed answer.

use super::{Responses, decode, encode};
use crate::json::Object;
use crate::wire::format::Streams;
use crate::wire::{Decoder, Encoder};

impl Streams for Responses {
    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::ResponseDecoder>::default()
    }

    fn encoder(&self, request: &Object) -> Box<dyn Encoder> {
        Box::new(encode::ResponseEncoder::new(request.clone()))
    }
}
