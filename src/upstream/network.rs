//! The way to a provider: through which proxy, and trusting whom.

use reqwest::{Certificate, ClientBuilder};

#[derive(Clone, Default)]
pub(crate) struct Network {
    pub proxy: Proxy,
    /// Certificates in DER. With none, the system's authorities are trusted.
    pub authorities: Vec<Vec<u8>>,
}

#[derive(Clone, Default)]
pub(crate) enum Proxy {
    /// `HTTPS_PROXY` and its kin, except for loopback, which such a proxy cannot reach.
    #[default]
    System,
    None,
    Url(String),
}

impl Network {
    /// The settings of a client for this machine's own addresses, or for all others.
    pub(super) fn client(&self, for_loopback: bool) -> reqwest::Result<ClientBuilder> {
        let builder = ClientBuilder::new();
        let builder = match &self.proxy {
            Proxy::System if !for_loopback => builder,
            Proxy::System | Proxy::None => builder.no_proxy(),
            Proxy::Url(url) => builder.proxy(reqwest::Proxy::all(url).map_err(reqwest::Error::without_url)?),
        };
        if self.authorities.is_empty() {
            return Ok(builder);
        }
        let authorities = self.authorities.iter().map(|der| Certificate::from_der(der));
        Ok(builder.tls_certs_only(authorities.collect::<reqwest::Result<Vec<_>>>()?))
    }
}
