//! What Bedrock's two formats share: their paths and their errors.

use http::StatusCode;
use percent_encoding::percent_decode_str;

use crate::json::{Object, object};

/// Where AWS's clients look for an error's class.
pub(super) const ERROR_TYPE: &str = "__type";
pub(super) const COUNT: &str = "count-tokens";

/// The model and the action of `…/model/MODEL/ACTION`. Some clients leave the slash of an ARN bare.
fn split(path: &str) -> Option<(&str, &str)> {
    path.trim_end_matches('/').split_once("/model/")?.1.rsplit_once('/')
}

pub(super) fn action(path: &str) -> Option<&str> {
    split(path).map(|(_, action)| action)
}

pub(super) fn model(path: &str) -> Option<String> {
    split(path).map(|(model, _)| percent_decode_str(model).decode_utf8_lossy().into_owned())
}

pub(super) fn path(model: &str, action: &str) -> String {
    format!("/model/{}/{action}", model.replace(':', "%3A").replace('/', "%2F"))
}

/// An application's profile and a provisioned model have an ARN that does not say which model stands behind it.
pub(super) fn hides_its_model(model: &str) -> bool {
    model.contains(":application-inference-profile/") || model.contains(":provisioned-model/")
}

/// `message` may be the whole body of Bedrock's own error.
pub(super) fn error(status: StatusCode, message: &str) -> Object {
    let kind = match status.as_u16() {
        401 | 403 => "AccessDeniedException",
        404 => "ResourceNotFoundException",
        408 | 504 => "ModelTimeoutException",
        429 => "ThrottlingException",
        503 => "ServiceUnavailableException",
        500.. => "InternalServerException",
        _ => "ValidationException",
    };
    let own = Object::parse(message.into()).filter(|body| body.has("message"));
    own.unwrap_or_else(|| object! {"message": message}).with(ERROR_TYPE, kind)
}
