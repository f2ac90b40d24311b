//! Reads the values that flags share.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    const TEN_YEARS: f64 = 3.2e8;
    let seconds =
        text.trim().trim_end_matches('s').parse::<f64>().ok().filter(|seconds| (0.0..=TEN_YEARS).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected seconds, such as 2 or 0.5".to_owned())
}

pub(crate) fn positive_seconds(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?).filter(|time| !time.is_zero()).ok_or_else(|| "expected more than 0 seconds".to_owned())
}

/// Bytes, or with a unit: `64MB` is 64 × 2²⁰.
pub(crate) fn size(text: &str) -> Result<usize, String> {
    let text = text.trim().to_lowercase();
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let shift =
        ["", "k", "m", "g"].iter().position(|known| *known == unit.trim().trim_end_matches('b').trim_end_matches('i'));
    let bytes = text[..text.len() - unit.len()]
        .parse::<usize>()
        .ok()
        .zip(shift)
        .and_then(|(count, shift)| count.checked_mul(1 << (10 * shift)));
    bytes
        .filter(|bytes| (1..=1 << 40).contains(&(*bytes as u64)))
        .ok_or_else(|| "expected a size, such as 65536, 512KB or 64MB".to_owned())
}

pub(crate) fn count(text: &str) -> Result<usize, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|count| (1..=100_000_000).contains(count))
        .ok_or_else(|| "expected a whole number, 1 or more".to_owned())
}

pub(super) fn share(text: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or_else(|| "expected a share, such as 0.3".to_owned())
}

/// From 0 to 1, or a percentage with its sign.
pub(super) fn fraction(text: &str) -> Result<f64, String> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "expected a share from 0 to 1, such as 0.05 or 5%".to_owned())
}

/// A port alone is one on loopback.
pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    let by_port = text.trim_start_matches(':').parse::<u16>().ok().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let by_name = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    by_port.or_else(by_name).ok_or_else(|| "expected an address with a port, such as 127.0.0.1:8787".to_owned())
}
