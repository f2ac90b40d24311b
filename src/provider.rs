//! A model that toolsieve calls on its own account: for agents, for the LLM fallback, for `eval`.

use std::fmt;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};

use crate::error::{Error, ErrorKind, Result};
use crate::json::Object;
use crate::text::head;
use crate::upstream::{self, Base, Upstream};
use crate::wire::{Answer, Draft, ErrorBody, FORMATS, Format, format_named};

const MAX_ANSWER_BYTES: usize = 32 << 20;

/// A model at a provider's address.
#[derive(Clone)]
pub struct Provider {
    pub(crate) format: &'static dyn Format,
    pub(crate) base: Base,
    pub(crate) model: String,
    pub(crate) headers: HeaderMap,
    pub(crate) max_tokens: Option<u64>,
}

impl Provider {
    /// `format` is `chat`, `responses`, `anthropic`, `gemini`, `converse`, `invoke`, `vertex` or `ollama`. `url` works
    /// with or without `/v1`. For `vertex` it ends in `/projects/PROJECT/locations/LOCATION`.
    ///
    /// # Errors
    /// If the format is unknown or the URL is not one.
    pub fn new(format: &str, url: &str, model: impl Into<String>) -> Result<Self> {
        let Some(format) = format_named(format) else {
            let names = FORMATS.map(|known| known.name()).join(", ");
            return Err(Error::new(ErrorKind::Setting, format!("unknown format `{format}`: use one of {names}")));
        };
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some((name, value)) = format.version_header() {
            headers.insert(name, HeaderValue::from_static(value));
        }
        Ok(Self { format, base: url.parse()?, model: model.into(), headers, max_tokens: None })
    }

    /// Sends `key` in the header that the format expects.
    ///
    /// # Errors
    /// If the key holds a character that a header cannot.
    pub fn with_key(mut self, key: &str) -> Result<Self> {
        let (name, scheme) = self.format.key_header();
        let mut value = HeaderValue::try_from(format!("{scheme}{}", key.trim()))
            .map_err(|_| Error::new(ErrorKind::Setting, "the API key holds a character that a header cannot"))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(self)
    }

    /// Bounds each answer. Anthropic requires a bound, and gets 4,096 by default.
    #[must_use]
    pub fn with_max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn has_credential(&self) -> bool {
        self.headers.contains_key(self.format.key_header().0) || self.base.has_credential()
    }

    pub(crate) fn draft(&self) -> Draft {
        Draft::new(self.format, &self.model, self.max_tokens)
    }

    /// One call, straight to the provider, which is not to store it. An error holds none of the
    /// provider's prose, as that can quote the prompt.
    pub(crate) async fn ask(&self, upstream: &Upstream, draft: &Draft) -> Result<Answer> {
        let request = self.format.unstored(draft.body()).into_bytes();
        let response = upstream.call(self.base.join(draft.uri()), &self.headers, request).await?;
        let (status, body) = (response.status(), upstream::read_body(response, MAX_ANSWER_BYTES).await?);
        self.read(status, &body).map_err(|_| {
            let labels = ErrorBody::parse(&String::from_utf8_lossy(&body)).labels();
            let cause = if labels.is_empty() { "no answer".to_owned() } else { labels.join(", ") };
            Error::new(ErrorKind::Provider, format!("{} answered {status}: {cause}", self.base))
        })
    }

    pub(crate) fn read(&self, status: StatusCode, body: &[u8]) -> Result<Answer> {
        let body = String::from_utf8_lossy(body);
        let parsed = Object::parse((*body).into()).unwrap_or_default();
        self.format.read_answer(parsed).filter(|_| status.is_success()).ok_or_else(|| {
            let complaint = ErrorBody::parse(&body).message().filter(|message| !message.is_empty());
            let said = head(complaint.as_deref().unwrap_or(&body), 500);
            Error::new(ErrorKind::Provider, format!("{} answered {status}: {said}", self.base))
        })
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Provider({} at {}, {})", self.model, self.base, self.format.name())
    }
}
