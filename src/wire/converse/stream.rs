//! A streamed answer.

use super::{Converse, decode, encode};
use crate::json::Object;
use crate::wire::format::Streams;
use crate::wire::{Decoder, Encoder};

impl Streams for Converse {
    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::EventDecoder>::default()
    }

    fn encoder(&self, _: &Object) -> Box<dyn Encoder> {
        Box::<encode::EventEncoder>::default()
    }
}
