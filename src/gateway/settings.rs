//! The settings that only a gateway has: who may ask, how much, where it goes, and who watches.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::destinations::Destinations;
use crate::error::{Error, ErrorKind, Result};
use crate::turn::Observer;

#[derive(Clone)]
pub(super) struct Front {
    pub destinations: Destinations,
    pub client_key: Option<String>,
    /// The clients did not choose their base URLs, so a path may have its version twice or not at all.
    pub mends_versions: bool,
    pub max_requests: usize,
    pub max_in_flight: usize,
    pub header_timeout: Duration,
    pub body_timeout: Duration,
    pub drain_timeout: Duration,
}

impl Default for Front {
    fn default() -> Self {
        Self {
            destinations: Destinations::default(),
            client_key: None,
            mends_versions: false,
            max_requests: 4096,
            max_in_flight: 1 << 30,
            header_timeout: Duration::from_secs(120),
            body_timeout: Duration::from_secs(120),
            drain_timeout: Duration::from_secs(600),
        }
    }
}

impl Front {
    /// Whether these settings may be served beyond loopback. The gateway cannot check a client's AWS signature.
    pub fn check_fit_for_a_network(&self) -> Result<()> {
        if self.destinations.aws_keys.is_some() && self.client_key.as_ref().is_none_or(|key| key.trim().is_empty()) {
            let message = "beyond loopback --aws-sign needs --client-key, or anyone could spend the gateway's AWS keys";
            return Err(Error::new(ErrorKind::Setting, message));
        }
        Ok(())
    }
}

/// Where the requests' records go, besides the log.
#[derive(Clone)]
pub(super) struct Outlets {
    pub usage_log: Option<PathBuf>,
    pub usage_log_size: usize,
    pub metrics_listen: Option<SocketAddr>,
    pub traces: bool,
    pub observer: Option<Observer>,
}

impl Default for Outlets {
    fn default() -> Self {
        Self { usage_log: None, usage_log_size: 256 << 20, metrics_listen: None, traces: false, observer: None }
    }
}
