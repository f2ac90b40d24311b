//! Sends traces to where the `OTEL_*` variables say.

use opentelemetry::trace::TracerProvider;
use opentelemetry::{InstrumentationScope, Key, KeyValue};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{ExporterBuildError, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use super::spans;
use crate::usage::Record;

const NAME: &str = "toolsieve";

#[derive(Clone)]
pub(super) struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

#[derive(Debug, PartialEq, Eq)]
enum Transport {
    Http,
    Grpc { is_plain: bool },
}

impl Traces {
    /// `None` where no traces are asked for. The variables may be meant for another program, so none is fatal.
    pub fn from_variables() -> Option<Self> {
        let variable = |name: &str| std::env::var(name).ok();
        let exporter = transport(variable).and_then(|transport| {
            // The crate's message may quote an address with its key.
            let invalid = |_| "an OTEL_EXPORTER_OTLP_* variable is invalid".to_owned();
            transport.map(exporter).transpose().map_err(invalid)
        });
        let exporter = exporter.inspect_err(|cause| tracing::warn!("no traces are sent: {cause}")).ok()??;
        let provider = SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build();
        let scope = InstrumentationScope::builder(NAME).with_version(env!("CARGO_PKG_VERSION")).build();
        Some(Self { tracer: provider.tracer_with_scope(scope), provider })
    }

    /// Queues the spans of `record`. Those that find the queue full are dropped.
    pub fn export(&self, record: &Record) {
        spans::write(&self.tracer, record);
    }

    /// Sends what is queued, and waits a few seconds at most.
    pub async fn stop(self) {
        if !matches!(tokio::task::spawn_blocking(move || self.provider.shutdown()).await, Ok(Ok(()))) {
            tracing::warn!("the last traces could not be sent");
        }
    }
}

/// What the crates leave to the program: whether to export at all, and the trust that gRPC needs.
fn transport(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Transport>, String> {
    let word = |name: &str| variable(name).map(|text| text.trim().to_lowercase()).filter(|text| !text.is_empty());
    let otlp = |name: &str| {
        word(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| word(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let endpoint = otlp("ENDPOINT");
    let is_asked_for = match word("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => endpoint.is_some(),
    };
    if !is_asked_for || word("OTEL_SDK_DISABLED").is_some_and(|word| word == "true") {
        return Ok(None);
    }
    match otlp("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Ok(Some(Transport::Http)),
        Some("grpc") => Ok(Some(Transport::Grpc { is_plain: endpoint.is_none_or(|url| url.starts_with("http://")) })),
        Some(other) => Err(format!("the OTLP protocol is `{other}`, and neither http/protobuf nor grpc")),
    }
}

fn exporter(transport: Transport) -> Result<SpanExporter, ExporterBuildError> {
    let builder = SpanExporter::builder();
    match transport {
        Transport::Http => builder.with_http().build(),
        Transport::Grpc { is_plain: true } => builder.with_tonic().build(),
        Transport::Grpc { is_plain: false } => {
            builder.with_tonic().with_tls_config(ClientTlsConfig::new().with_enabled_roots()).build()
        }
    }
}

/// That of the variables, with our name where they give none.
fn resource() -> Resource {
    let name = Resource::builder().build().get(&Key::new("service.name"));
    if name.is_some_and(|name| !name.as_str().starts_with("unknown_service")) {
        return Resource::builder().build();
    }
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    Resource::builder().with_service_name(NAME).with_attribute(version).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_are_sent_only_where_a_variable_asks_for_them() {
        let cases = [
            ("", None),
            ("OTEL_SERVICE_NAME=shop", None),
            ("OTEL_EXPORTER_OTLP_ENDPOINT=", None),
            ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=http://c", None),
            ("OTEL_EXPORTER_OTLP_ENDPOINT=http://c", Some(Transport::Http)),
            ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://c", Some(Transport::Http)),
            ("OTEL_TRACES_EXPORTER=console,OTLP", Some(Transport::Http)),
            ("OTEL_EXPORTER_OTLP_ENDPOINT=http://c OTEL_TRACES_EXPORTER=none", None),
            ("OTEL_EXPORTER_OTLP_ENDPOINT=http://c OTEL_SDK_DISABLED=True", None),
            ("OTEL_TRACES_EXPORTER=otlp OTEL_EXPORTER_OTLP_PROTOCOL=grpc", Some(Transport::Grpc { is_plain: true })),
            (
                "OTEL_EXPORTER_OTLP_ENDPOINT=https://c OTEL_EXPORTER_OTLP_PROTOCOL=http/json OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=grpc",
                Some(Transport::Grpc { is_plain: false }),
            ),
        ];
        for (variables, expected) in cases {
            let pairs = || variables.split(' ').filter_map(|pair| pair.split_once('='));
            let variable = |name: &str| pairs().find(|(key, _)| *key == name).map(|(_, value)| value.to_owned());
            assert_eq!(transport(variable), Ok(expected), "{variables}");
        }
    }
}
