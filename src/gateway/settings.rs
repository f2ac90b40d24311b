//! The settings that only a gateway has: who may ask, how much, where it goes, and who watches.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::turn::Observer;
use crate::upstream::Base;
use crate::wire::Vendor;

#[derive(Clone)]
pub(super) struct Front {
    pub upstream: Option<Base>,
    pub vendor_upstreams: BTreeMap<Vendor, Base>,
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
            upstream: None,
            vendor_upstreams: BTreeMap::new(),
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
    pub fn upstream_of(&self, vendor: Vendor) -> Option<&Base> {
        self.vendor_upstreams.get(&vendor).or(self.upstream.as_ref())
    }

    pub fn upstreams(&self) -> impl Iterator<Item = &Base> {
        self.upstream.iter().chain(self.vendor_upstreams.values())
    }
}

/// Where the requests' records go, besides the log.
#[derive(Clone)]
pub(super) struct Outlets {
    pub usage_log: Option<PathBuf>,
    pub usage_log_size: usize,
    pub metrics_listen: Option<SocketAddr>,
    pub observer: Option<Observer>,
}

impl Default for Outlets {
    fn default() -> Self {
        Self { usage_log: None, usage_log_size: 256 << 20, metrics_listen: None, observer: None }
    }
}
