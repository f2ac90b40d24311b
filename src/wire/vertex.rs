//! The paths of Google's Vertex.

use percent_encoding::percent_decode_str;

/// The project of `…/projects/PROJECT/locations/…`.
pub(crate) fn project(path: &str) -> Option<&str> {
    let (project, rest) = path.split_once("/projects/")?.1.split_once('/')?;
    rest.starts_with("locations/").then_some(project)
}

/// The model and the method of `…/publishers/anthropic/models/MODEL:METHOD`.
pub(super) fn claude(path: &str) -> Option<(String, String)> {
    let (_, last) = path.trim_end_matches('/').split_once("/publishers/anthropic/models/")?;
    let last = percent_decode_str(last).decode_utf8_lossy();
    last.rsplit_once(':').map(|(model, method)| (model.to_owned(), method.to_owned()))
}
