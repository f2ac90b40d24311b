//! HTTP calls to providers. Redirects are not followed, and no error holds a URL's credentials.

pub(crate) mod aws;
mod base;
mod encoding;
mod network;

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, EXPECT, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::{Client, Response, Url};

use aws::Signer;
pub(crate) use base::Base;
pub(crate) use encoding::{Undecoded, decompress};
pub(crate) use network::{Network, Proxy};

use crate::error::{Error, ErrorKind, Result, with_causes};
use crate::fault::Fault;

const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Of a provider's complaint about a signature.
const MAX_COMPLAINT_BYTES: usize = 1 << 20;

/// How a call's body is sent, and its answer taken.
#[derive(Clone, Copy)]
pub(crate) enum Manner {
    /// As [`Upstream::forward`] does.
    Verbatim,
    /// As [`Upstream::call`] does.
    Plain,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeouts {
    pub connect: Duration,
    /// Without a byte from the provider.
    pub idle: Duration,
    pub total: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { connect: Duration::from_secs(10), idle: Duration::from_secs(600), total: Duration::from_secs(3600) }
    }
}

#[derive(Clone)]
pub(crate) struct Upstream {
    verbatim: Clients,
    /// Undoes gzip, which some providers apply unasked.
    decoding: Clients,
}

/// `HTTP_PROXY` cannot reach this machine's loopback, where local models and `eval`'s provider listen.
#[derive(Clone)]
struct Clients {
    remote: Client,
    loopback: Client,
}

impl Clients {
    fn request(&self, method: Method, url: Url) -> reqwest::RequestBuilder {
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if is_local { &self.loopback } else { &self.remote }.request(method, url)
    }
}

impl Upstream {
    pub fn new(timeouts: Timeouts, network: &Network) -> Result<Self> {
        let client = |for_loopback: bool, gzip: bool| {
            let builder = network.client(for_loopback)?;
            let builder = builder.redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
            let builder = builder.connect_timeout(timeouts.connect).read_timeout(timeouts.idle).timeout(timeouts.total);
            builder.gzip(gzip).build()
        };
        let unbuilt = |error: reqwest::Error| Error::new(ErrorKind::Provider, with_causes(&error)).with_cause(error);
        let clients = |gzip| -> Result<Clients> {
            Ok(Clients {
                remote: client(false, gzip).map_err(unbuilt)?,
                loopback: client(true, gzip).map_err(unbuilt)?,
            })
        };
        Ok(Self { verbatim: clients(false)?, decoding: clients(true)? })
    }

    /// Sends a body as it came; the answer keeps its encoding.
    pub async fn forward(
        &self,
        method: Method,
        url: Url,
        headers: &HeaderMap,
        body: reqwest::Body,
    ) -> Result<Response, Fault> {
        Ok(self.verbatim.request(method, url).headers(outgoing(headers)).body(body).send().await?)
    }

    /// Posts plain JSON, for an answer that we read.
    pub async fn call(&self, url: Url, headers: &HeaderMap, body: Bytes) -> Result<Response, Fault> {
        let mut headers = outgoing(&without_body_headers(headers.clone()));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(self.decoding.request(Method::POST, url).headers(headers).body(body).send().await?)
    }

    /// Posts `body`, under a new signature if there is a `signer`.
    pub async fn post(
        &self,
        manner: Manner,
        url: Url,
        headers: &HeaderMap,
        body: Bytes,
        signer: Option<&Signer>,
    ) -> Result<Response, Fault> {
        let Some(signer) = signer else { return self.post_as_it_is(manner, url, headers, body).await };
        let (mut credentials, mut may_retry) = (signer.credentials().await, true);
        loop {
            let signed = signer.signed(&credentials, &url, outgoing(headers), &body).ok_or(Fault::Unsignable)?;
            let mut response = self.post_as_it_is(manner, url.clone(), &signed, body.clone()).await?;
            let is_denied = matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
            if !is_denied || !std::mem::take(&mut may_retry) {
                return Ok(response);
            }
            match signer.after_refusal(&credentials, &peek(&mut response, MAX_COMPLAINT_BYTES).await).await {
                Some(renewed) => credentials = renewed,
                None => return Ok(response),
            }
        }
    }

    async fn post_as_it_is(
        &self,
        manner: Manner,
        url: Url,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response, Fault> {
        match manner {
            Manner::Verbatim => self.forward(Method::POST, url, headers, body.into()).await,
            Manner::Plain => self.call(url, headers, body).await,
        }
    }
}

/// The whole body of `response`, which may hold `limit` bytes.
pub(crate) async fn read_body(mut response: Response, limit: usize) -> Result<Bytes, Fault> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Err(Fault::AnswerTooLarge { limit });
        }
    }
    Ok(body.into())
}

/// The text of a short answer, which can then be read again.
pub(crate) async fn peek(response: &mut Response, limit: usize) -> String {
    let mut copy = http::Response::new(Bytes::new());
    (*copy.status_mut(), *copy.headers_mut()) = (response.status(), response.headers().clone());
    *copy.body_mut() = read_body(std::mem::replace(response, copy.clone().into()), limit).await.unwrap_or_default();
    let text = decompress(copy.headers(), copy.body(), limit).unwrap_or_default();
    *response = copy.into();
    String::from_utf8_lossy(&text).into_owned()
}

/// Without the headers that concern one connection only.
pub(crate) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let listed =
        headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok()).flat_map(|list| list.split(','));
    let mut kept = headers.clone();
    for name in listed.map(str::trim).chain(HOP_BY_HOP) {
        kept.remove(name);
    }
    kept
}

/// For a body that is no longer the one that the headers describe.
pub(crate) fn without_body_headers(mut headers: HeaderMap) -> HeaderMap {
    for name in [CONTENT_LENGTH.as_str(), CONTENT_ENCODING.as_str(), "content-md5", "content-digest", "etag"] {
        headers.remove(name);
    }
    headers
}

fn outgoing(headers: &HeaderMap) -> HeaderMap {
    let mut headers = end_to_end(headers);
    let ours: Vec<HeaderName> =
        headers.keys().filter(|name| name.as_str().starts_with("x-toolsieve-")).cloned().collect();
    for name in ours.into_iter().chain([HOST, EXPECT]) {
        headers.remove(name);
    }
    headers
}
