//! A secret at the start of every path. Any client can be given a URL, while not all can be given a header.

use http::{Request, Response, StatusCode, Uri};
use hyper::body::Incoming;

use super::body::Body;
use super::service::Gateway;

/// Holds the secret's hash, as hashes are compared in constant time.
#[derive(Debug, Clone, Copy)]
pub(super) struct SecretPath(blake3::Hash);

impl SecretPath {
    pub fn new(secret: &str) -> Self {
        Self(blake3::hash(secret.as_bytes()))
    }

    pub async fn handle(self, gateway: &Gateway, mut request: Request<Incoming>) -> Response<Body> {
        let Some(uri) = self.below(request.uri()) else {
            let mut refusal = Response::new(Body::whole("this gateway is private; use its whole URL\n"));
            *refusal.status_mut() = StatusCode::FORBIDDEN;
            return refusal;
        };
        *request.uri_mut() = uri;
        gateway.handle(request).await
    }

    /// What follows the secret.
    fn below(self, uri: &Uri) -> Option<Uri> {
        let target = uri.path_and_query()?.as_str().strip_prefix('/')?;
        let (first, rest) = target.split_at(target.find('/')?);
        rest.parse().ok().filter(|_| blake3::hash(first.as_bytes()) == self.0)
    }
}
