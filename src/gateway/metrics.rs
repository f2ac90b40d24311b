//! Prometheus metrics, on a listener of their own.
//!
//! Every label's values are a short fixed list. Nothing that a client sends, not even a model's name, becomes one.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::AbortHandle;

use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::usage::{Record, Writer};

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Default)]
struct Counts {
    requests: Counters,
    untrimmed: Counters,
    fallbacks: Counters,
    reroutes: Counters,
    repairs: Counters,
    missed: Counters,
    lexical: Counters,
    chooser: Counters,
    chooser_failures: Counters,
    errors: Counters,
    tool_tokens: Counters,
    provider_tokens: Counters,
    verifications: Counters,
    silent_misses: Counters,
}

pub(super) struct Metrics {
    counts: Counts,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    store: OnceLock<Arc<Store>>,
    writer: Option<Arc<Writer>>,
    listening: OnceLock<AbortHandle>,
}

/// Frees the port along with the gateway.
impl Drop for Metrics {
    fn drop(&mut self) {
        self.listening.get().into_iter().for_each(AbortHandle::abort);
    }
}

impl Metrics {
    pub async fn serve(address: SocketAddr, writer: Option<Arc<Writer>>) -> Result<Arc<Self>> {
        let unbound = |error| {
            let advice = "choose another address with --metrics-listen";
            Error::new(ErrorKind::Setting, format!("cannot serve metrics on {address}: {error}; {advice}"))
        };
        let listener = TcpListener::bind(address).await.map_err(unbound)?;
        tracing::info!("metrics at http://{}/metrics", listener.local_addr().map_err(unbound)?);
        if !address.ip().is_loopback() {
            tracing::warn!("the metrics are served beyond loopback, and need no key");
        }
        let metrics = Arc::new(Self {
            counts: Counts::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.025, 2.0, 14))),
            store: OnceLock::new(),
            writer,
            listening: OnceLock::new(),
        });
        let listening = tokio::spawn(Self::listen(Arc::downgrade(&metrics), listener));
        metrics.listening.get_or_init(|| listening.abort_handle());
        Ok(metrics)
    }

    pub fn attach(&self, store: &Arc<Store>) {
        self.store.get_or_init(|| Arc::clone(store));
    }

    pub fn count(&self, record: &Record) {
        let mode = record.mode.to_string();
        let labels = |more: &[(&'static str, &str)]| -> Labels {
            [("mode", &*mode)].iter().chain(more).map(|(name, value)| (*name, (*value).to_owned())).collect()
        };
        let add = |counters: &Counters, more: &[(&'static str, &str)], count: u64| {
            counters.get_or_create(&labels(more)).inc_by(count);
        };
        let counts = &self.counts;
        for usage in &record.usage {
            let cached = usage.cached.unwrap_or(0);
            let kinds =
                [("input", usage.input), ("cached", cached), ("written", usage.written), ("output", usage.output)];
            kinds.into_iter().for_each(|(kind, tokens)| add(&counts.provider_tokens, &[("kind", kind)], tokens));
        }
        if let Some(verification) = &record.verification {
            add(&counts.verifications, &[("outcome", &verification.outcome())], 1);
            return add(&counts.silent_misses, &[], verification.silently_missed.len() as u64);
        }
        add(&counts.requests, &[("format", &record.format), ("status", &status(record.status))], 1);
        record.reason.iter().for_each(|reason| add(&counts.untrimmed, &[("reason", &reason.to_string())], 1));
        record.fallback.iter().for_each(|class| add(&counts.fallbacks, &[("class", &class.to_string())], 1));
        add(&counts.reroutes, &[], record.reroutes.into());
        add(&counts.repairs, &[], record.repairs.into());
        add(&counts.missed, &[], record.missed.len() as u64);
        add(&counts.lexical, &[], record.lexical.into());
        add(&counts.chooser, &[], record.chooser.is_some().into());
        add(&counts.chooser_failures, &[], record.chooser_failed.into());
        add(&counts.errors, &[], record.error.is_some().into());
        add(&counts.tool_tokens, &[("stage", "before")], record.tokens.before as u64);
        add(&counts.tool_tokens, &[("stage", "after")], record.tokens.after as u64);
        // Refusals and other paths are not timed.
        if record.milliseconds > 0.0 {
            self.durations.get_or_create(&labels(&[])).observe(record.milliseconds / 1000.0);
        }
    }

    fn text(&self) -> String {
        let (mut registry, counts) = (Registry::with_prefix("toolsieve"), &self.counts);
        for (name, help, counters) in [
            ("requests", "Requests that have ended", &counts.requests),
            ("untrimmed_requests", "Requests from which no tool was dropped", &counts.untrimmed),
            ("fallbacks", "Calls repeated after the provider refused ours", &counts.fallbacks),
            ("reroutes", "Calls repeated because the model asked for a tool", &counts.reroutes),
            ("repairs", "Calls repeated because arguments were invalid", &counts.repairs),
            ("missed_tools", "Tools that the model needed and had not been shown", &counts.missed),
            ("lexical_requests", "Requests routed without embeddings for lack of time", &counts.lexical),
            ("chooser_calls", "Requests for which an LLM chose the tools", &counts.chooser),
            ("chooser_failures", "Requests for which that LLM failed to", &counts.chooser_failures),
            ("errors", "Requests that the gateway refused or could not finish", &counts.errors),
            ("tool_tokens", "Tokens of the client's tools, and of what stood in their place", &counts.tool_tokens),
            (
                "provider_tokens",
                "Tokens that the provider reported, hidden calls and repeats included",
                &counts.provider_tokens,
            ),
            ("verifications", "Requests that were chosen for --verify", &counts.verifications),
            ("silently_missed_tools", "Tools that only the client's own requests led to", &counts.silent_misses),
        ] {
            registry.register(name, help, counters.clone());
        }
        let store = ConstCounter::new(self.store.get().map_or(0, |store| store.failures()));
        registry.register("store_failures", "Reads and writes of the state store that failed", store);
        let lost = ConstCounter::new(self.writer.as_ref().map_or(0, |writer| writer.lost()));
        registry.register("usage_records_lost", "Records that the usage log could not take", lost);
        let help = "From a request's arrival to the end of its answer";
        registry.register("request_duration_seconds", help, self.durations.clone());
        let mut text = String::new();
        let _never_full = encode(&mut text, &registry);
        text
    }

    fn respond(&self, path: &str) -> Response<Full<Bytes>> {
        let (status, kind, body) = match path {
            "/metrics" => (StatusCode::OK, OPEN_METRICS, self.text()),
            _ => (StatusCode::NOT_FOUND, "text/plain", "the metrics are at /metrics\n".to_owned()),
        };
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }

    async fn listen(metrics: Weak<Self>, listener: TcpListener) {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let Some(metrics) = metrics.upgrade() else { return };
            let service = service_fn(move |request: http::Request<_>| {
                std::future::ready(Ok::<_, Infallible>(metrics.respond(request.uri().path())))
            });
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service),
            );
        }
    }
}

/// A provider could send any of 900 codes. Those that nobody knows count as their class.
fn status(code: u16) -> String {
    let is_known = StatusCode::from_u16(code).is_ok_and(|status| status.canonical_reason().is_some());
    if is_known || [499, 529].contains(&code) { code.to_string() } else { format!("{}xx", code / 100) }
}
