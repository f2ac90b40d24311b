//! A provider's address, as users type it.

use std::fmt;
use std::str::FromStr;

use http::Uri;
use reqwest::Url;

use crate::error::{Error, ErrorKind};

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Base(Url);

impl FromStr for Base {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self)
            .ok_or_else(|| Error::new(ErrorKind::Setting, "expected a URL that starts with http:// or https://"))
    }
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()))
}

impl Base {
    /// Where a request for `uri` goes. Only its path and query count, so it cannot choose the host.
    pub fn join(&self, uri: &Uri) -> Url {
        let (prefix, path) = (self.0.path().trim_end_matches('/'), uri.path());
        let (outer, last) = prefix.rsplit_once('/').unwrap_or_default();
        let first = path.split('/').nth(1).unwrap_or_default();
        let joined = if path.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('/')) {
            path.to_owned()
        } else if first == "v1" && prefix.split('/').any(is_version) {
            // The upstream names its version, which may be `/api/paas/v4` or `/v1beta/openai`.
            format!("{prefix}{}", &path["/v1".len()..])
        } else if is_version(first) && is_version(last) {
            format!("{outer}{path}")
        } else {
            format!("{prefix}{path}")
        };
        let query: Vec<&str> = uri.query().into_iter().chain(self.0.query()).collect();
        let mut url = self.0.clone();
        url.set_path(&joined);
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        url
    }

    /// `uri` with the API's version once, for a client that has taken a base URL with a version for one without, or
    /// the other way round. `usual` is the version to add, if any is; `None` where `uri` is right.
    #[cfg(feature = "gateway")]
    pub fn with_one_version(&self, uri: &Uri, usual: Option<&str>) -> Option<Uri> {
        let mut segments: Vec<&str> = uri.path().split('/').collect();
        if let Some(at) = segments.windows(2).position(|pair| pair.iter().all(|segment| is_version(segment))) {
            segments.remove(at);
        } else if matches!(segments.get(1), Some(&("messages" | "models"))) && !self.0.path().split('/').any(is_version)
        {
            segments.insert(1, usual?);
        } else {
            return None;
        }
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        (segments.join("/") + &query).parse().ok()
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    #[cfg(feature = "otel")]
    pub fn port(&self) -> Option<u16> {
        self.0.port_or_known_default()
    }

    /// With any credential.
    #[cfg(feature = "cli")]
    pub fn url(&self) -> &str {
        self.0.as_str()
    }

    /// Whether the address itself holds a password or a key.
    #[cfg(feature = "gateway")]
    pub fn has_credential(&self) -> bool {
        !self.0.username().is_empty() || self.0.query_pairs().any(|(name, _)| name.contains("key"))
    }
}

/// Without a password or a query, so that it can be logged.
impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.0.path().trim_end_matches('/'))
    }
}

impl fmt::Debug for Base {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
