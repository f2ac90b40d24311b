//! What Vertex and Bedrock ask of a Messages request besides Anthropic's own rules.

use aws_smithy_types::base64;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::prompt::{Checked, require};
use crate::json::{list, text};

/// The model of `/model/MODEL/ACTION`.
pub fn bedrock_model(path: &str) -> String {
    percent_decode_str(path.rsplit('/').nth(1).unwrap_or_default()).decode_utf8_lossy().into()
}

/// The request as Anthropic's own API would get it.
pub fn as_direct(body: &Value, path: &str) -> Checked<Value> {
    let mut body = match body["input"]["invokeModel"]["body"].as_str() {
        Some(encoded) => serde_json::from_slice(&base64::decode(encoded).unwrap()).unwrap(),
        None => body.clone(),
    };
    let model = if path.starts_with("/model/") {
        require(body["anthropic_version"].is_string() && body["stream"].is_null(), "not for InvokeModel")?;
        let defers = list(&body["tools"]).iter().any(|tool| tool["defer_loading"] == true);
        let has_beta = list(&body["anthropic_beta"]).iter().any(|beta| text(beta) == "tool-search-tool-2025-10-19");
        require(has_beta || !defers, "defer_loading: Extra inputs are not permitted")?;
        bedrock_model(path)
    } else if let Some((_, last)) = path.split_once("/publishers/anthropic/models/") {
        require(body["anthropic_version"].is_string() && body["anthropic_beta"].is_null(), "not for Vertex")?;
        last.split(':').next().unwrap_or_default().to_owned()
    } else {
        return Ok(body);
    };
    if model != "count-tokens" {
        require(body["model"].is_null(), "model: Extra inputs are not permitted")?;
        body["model"] = model.into();
    }
    Ok(body)
}
