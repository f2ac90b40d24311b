//! Replaces a client's signature by the gateway's.

use std::sync::Arc;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use reqwest::Url;

use super::keys::Keys;
use super::scope::Scope;

const CLIENTS_SIGNATURE: [&str; 4] = ["authorization", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256"];

#[derive(Clone)]
pub(crate) struct Signer {
    pub keys: Arc<Keys>,
    pub scope: Scope,
}

impl Signer {
    pub async fn credentials(&self) -> Credentials {
        self.keys.current().await
    }

    /// The keys with which to try again, after a `complaint` about the `used` ones.
    pub async fn after_refusal(&self, used: &Credentials, complaint: &str) -> Option<Credentials> {
        let complaint = complaint.to_lowercase();
        if !["expired", "security token", "signature"].iter().any(|word| complaint.contains(word)) {
            return None;
        }
        self.keys.other_than(used).await
    }

    /// `headers` with a signature over a POST of `body`. `None` if a key holds what no header can.
    pub fn signed(
        &self,
        credentials: &Credentials,
        url: &Url,
        mut headers: HeaderMap,
        body: &[u8],
    ) -> Option<HeaderMap> {
        for name in CLIENTS_SIGNATURE {
            headers.remove(name);
        }
        // A load balancer may change any other header.
        let stable = headers.iter().filter(|(name, _)| {
            *name == CONTENT_TYPE || name.as_str().starts_with("x-amz-") || name.as_str().starts_with("x-amzn-bedrock-")
        });
        let stable = stable.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let request = SignableRequest::new("POST", url.as_str(), stable, SignableBody::Bytes(body)).ok()?;
        let identity = credentials.clone().into();
        let parameters = SigningParams::builder().identity(&identity).region(&self.scope.region);
        let parameters =
            parameters.name(self.scope.service).time(SystemTime::now()).settings(SigningSettings::default());
        let (instructions, _) = sign(request, &parameters.build().ok()?.into()).ok()?.into_parts();
        for (name, value) in instructions.headers() {
            let (name, mut value) = (HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?);
            value.set_sensitive(name == AUTHORIZATION || name == "x-amz-security-token");
            headers.insert(name, value);
        }
        Some(headers)
    }
}
