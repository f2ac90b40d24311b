//! A streamed answer.

use super::{Chat, decode, encode};
use crate::json::Object;
use crate::wire::format::Streams;
use crate::wire::{Decoder, Encoder};

impl Streams for Chat {
    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::ChatDecoder>::default()
    }

    fn encoder(&self, _: &Object) -> Box<dyn Encoder> {
        Box::<encode::ChatEncoder>::default()
    }
}
