//! The tools of logged requests. Each file of the log holds a list once, and its records refer to it by a digest.

use serde::{Deserialize, Serialize};

use super::record::VERSION;
use crate::json::Json;
use crate::wire;

#[derive(Serialize, Deserialize)]
pub(crate) struct LoggedTools {
    pub version: u32,
    /// As in [`Record::request_tools`](super::Record::request_tools).
    pub digest: String,
    /// The member of a body that this stands for, and its value.
    pub member: String,
    pub value: Json,
}

impl LoggedTools {
    /// Takes the tools out of the `body` of a request to `path`.
    pub(super) fn take(path: &str, body: &mut Json) -> Option<Self> {
        let member = *wire::detect(path)?.0.tool_keys().first()?;
        let mut opened = body.open();
        let value = opened.remove(member)?;
        *body = opened.into();
        let digest = blake3::Hasher::new().update(member.as_bytes()).update(value.as_str().as_bytes()).finalize();
        Some(Self { version: VERSION, digest: digest.to_hex()[..32].to_owned(), member: member.to_owned(), value })
    }
}
