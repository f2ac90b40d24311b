//! The tools of logged requests. Each file of the log holds a list once, and in a body `["DIGEST"]` stands for it.

use serde::{Deserialize, Serialize};

use super::record::VERSION;
use crate::json::Json;
use crate::wire;

#[derive(Serialize, Deserialize)]
pub(crate) struct LoggedTools {
    pub version: u32,
    pub digest: String,
    pub list: Json,
}

impl LoggedTools {
    /// Takes the lists of tools out of the `body` of a request to `path`.
    pub(super) fn take(path: &str, body: &mut Json) -> Vec<Self> {
        let view = || wire::detect(path)?.0.read(&body.open(), &path.parse().ok()?);
        let lists = view().map(|view| view.tool_lists).unwrap_or_default();
        let digest = |list: &Json| blake3::hash(list.as_str().as_bytes()).to_hex()[..32].to_owned();
        let logged = |list: Json| Self { version: VERSION, digest: digest(&list), list };
        let taken: Vec<Self> = lists.into_iter().filter(|list| !list.items().is_empty()).map(logged).collect();
        for tools in &taken {
            *body = replaced(body, tools.list.as_str(), &tools.stand_in());
        }
        taken
    }

    /// `body` with this list in its place again.
    #[cfg(feature = "cli")]
    pub fn put_back(&self, body: &Json) -> Json {
        replaced(body, &self.stand_in(), self.list.as_str())
    }

    fn stand_in(&self) -> String {
        format!("[\"{}\"]", self.digest)
    }
}

/// Both values hold quotation marks, so neither is found within a string.
fn replaced(body: &Json, value: &str, other: &str) -> Json {
    Json::parse(body.as_str().replacen(value, other, 1)).unwrap_or_else(|_| body.clone())
}
