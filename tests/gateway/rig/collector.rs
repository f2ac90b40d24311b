//! A receiver of OTLP traces on loopback, over HTTP and gRPC, which reads them by the protocol's own definitions.

use std::convert::Infallible;
use std::io::Read;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1 as otlp;
use prost::Message;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::process::eventually;

const HTTP_PATH: &str = "/v1/traces";
const GRPC_PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
/// A flag for compression, and a length.
const GRPC_PREFIX: usize = 5;

#[derive(Clone, Debug)]
pub struct Span {
    pub raw: otlp::Span,
    pub attributes: Value,
    pub resource: Value,
    /// Of the request that brought it.
    pub headers: HeaderMap,
}

pub struct Collector {
    pub url: String,
    spans: Arc<Mutex<Vec<Span>>>,
    _runtime: Runtime,
}

impl Collector {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let spans = Arc::<Mutex<Vec<Span>>>::default();
        let shared = Arc::clone(&spans);
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let spans = Arc::clone(&shared);
                let service = service_fn(move |request| receive(Arc::clone(&spans), request));
                let server = auto::Builder::new(TokioExecutor::new());
                tokio::spawn(async move { server.serve_connection(TokioIo::new(socket), service).await });
            }
        });
        Self { url, spans, _runtime: runtime }
    }

    /// Takes the spans, once there are `count`, in the order of their starts.
    #[track_caller]
    pub fn take(&self, count: usize) -> Vec<Span> {
        eventually("the spans", || self.spans.lock().unwrap().len() >= count);
        let mut spans = std::mem::take(&mut *self.spans.lock().unwrap());
        assert_eq!(spans.len(), count, "{spans:?}");
        spans.sort_by_key(|span| (span.raw.start_time_unix_nano, span.raw.kind));
        spans
    }
}

async fn receive(
    spans: Arc<Mutex<Vec<Span>>>,
    request: Request<Incoming>,
) -> Result<Response<impl hyper::body::Body<Data = Bytes, Error = Infallible>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    let is_grpc = head.headers["content-type"] == "application/grpc";
    assert_eq!(head.uri.path(), if is_grpc { GRPC_PATH } else { HTTP_PATH });
    let mut message = body[if is_grpc { GRPC_PREFIX } else { 0 }..].to_vec();
    if head.headers.contains_key("content-encoding") {
        flate2::read::GzDecoder::new(&std::mem::take(&mut message)[..]).read_to_end(&mut message).unwrap();
    }
    for group in ExportTraceServiceRequest::decode(&message[..]).unwrap().resource_spans {
        let resource = object(&group.resource.unwrap().attributes);
        let read = |raw: otlp::Span| Span {
            attributes: object(&raw.attributes),
            resource: resource.clone(),
            headers: head.headers.clone(),
            raw,
        };
        spans.lock().unwrap().extend(group.scope_spans.into_iter().flat_map(|scope| scope.spans).map(read));
    }
    let trailers = is_grpc.then(|| Ok(HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())])));
    let empty = Full::from(vec![0; if is_grpc { GRPC_PREFIX } else { 0 }]);
    let response = Response::builder().header("content-type", &head.headers["content-type"]);
    Ok(response.body(empty.with_trailers(std::future::ready(trailers))).unwrap())
}

fn object(attributes: &[KeyValue]) -> Value {
    attributes.iter().map(|pair| (&pair.key, value(pair.value.as_ref().unwrap()))).collect()
}

fn value(any: &AnyValue) -> Value {
    match any.value.as_ref().unwrap() {
        any_value::Value::StringValue(text) => text.as_str().into(),
        any_value::Value::IntValue(number) => (*number).into(),
        any_value::Value::ArrayValue(list) => list.values.iter().map(value).collect(),
        other => panic!("an attribute of another type: {other:?}"),
    }
}
