//! Sentence embeddings, computed on this machine.

mod bert;
mod download;
mod embedder;
mod encoder;
#[cfg(feature = "fastembed")]
mod fast;
mod folder;
mod lexicon;
mod model;
mod onnx;
mod progress;
mod rten;

pub(crate) use embedder::unit;
pub use embedder::{Embedder, Embedding};
pub(crate) use encoder::{EMBEDDED_BYTES, Encoder};
pub use model::{Model, Runtime};
