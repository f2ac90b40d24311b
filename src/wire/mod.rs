//! The providers' formats. Bytes that we did not edit leave as they arrived.
//!
//! Each folder knows one format. It gives the core a small read-only view and patches the original
//! document; nothing is translated from one format to another. A new format is one more folder and
//! one more entry in [`FORMATS`].

mod answer;
mod anthropic;
mod arguments;
mod bedrock;
mod cache_markers;
mod chat;
mod converse;
mod credentials;
mod draft;
mod error;
mod eventstream;
mod file;
mod format;
mod formats;
mod gemini;
mod model;
mod ollama;
mod openai;
mod request;
mod responses;
mod stream;
mod toolset;
mod unmanaged;
mod vertex;

pub(crate) use answer::{Answer, Block, End, Ending, Kind, Usage};
pub(crate) use credentials::{Signature, identity, is_signed};
pub(crate) use draft::Draft;
pub(crate) use error::{ErrorBody, Refusal};
pub(crate) use eventstream::{message_length, read_message};
pub(crate) use file::ToolsFile;
pub use file::simplify;
pub use format::Vendor;
pub(crate) use format::{Endpoint, Format};
pub(crate) use formats::{DEFAULT_FORMAT, FORMATS, detect, detect_with, format_named, owner, vendors};
pub(crate) use request::{Effect, Obstacle, Patch, Replay, Reply, Request, Thread, View, parse_body};
pub(crate) use stream::{Decoder, END_OF_STREAM, Encoder, Framing, Piece, Sink, Step};
pub(crate) use toolset::{Declaration, KnownEntries, Listing, Shape, Toolset};
pub(crate) use unmanaged::{may_be_unmanaged, unmanaged_names};
