//! Serves streamable HTTP, to those who may use the user's tools.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::front::Front;
use super::hub::Hub;
use crate::error::{Error, ErrorKind, Result};

const PATH: &str = "/mcp";
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
const MAX_BODY: usize = 16 << 20;
/// An editor stays open, and silent, overnight.
const IDLE_SESSION: Duration = Duration::from_secs(24 * 3600);
const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);

type Service = StreamableHttpService<Front, LocalSessionManager>;

/// Who is served.
pub(crate) struct Access {
    pub key: Option<String>,
    /// Besides those of loopback and of the address itself.
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
}

pub(crate) struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
}

impl HttpServer {
    pub async fn bind(address: SocketAddr, access: Access) -> Result<Self> {
        if access.key.is_none() && !address.ip().is_loopback() {
            let message =
                format!("anyone who reaches {address} could run your tools; set --client-key, or listen on loopback");
            return Err(Error::new(ErrorKind::Setting, message));
        }
        let unbound = |error| Error::caused(ErrorKind::Setting, format!("cannot listen on {address}"), error);
        let listener = TcpListener::bind(address).await.map_err(unbound)?;
        Ok(Self { address: listener.local_addr().map_err(unbound)?, listener, access })
    }

    pub fn url(&self) -> String {
        format!("http://{}{PATH}", self.address)
    }

    pub async fn serve(self, hub: &Arc<Hub>) -> Infallible {
        let (service, key) =
            (self.service(Arc::clone(hub)), self.access.key.as_deref().map(str::as_bytes).map(blake3::hash));
        loop {
            match self.listener.accept().await {
                Ok((socket, _)) => {
                    let _unsupported = socket.set_nodelay(true);
                    let service = service.clone();
                    let answer = service_fn(move |request| answer(service.clone(), key, request));
                    let connection =
                        http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), answer);
                    tokio::spawn(connection);
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(AFTER_A_FAILED_ACCEPT).await;
                }
            }
        }
    }

    /// It checks `Host` and `Origin`, which keeps web pages out, also those that rebind their names to loopback.
    fn service(&self, hub: Arc<Hub>) -> Service {
        let hosts = LOOPBACK.map(str::to_owned).into_iter().chain([self.address.to_string()]);
        let origins = LOOPBACK.map(|host| format!("http://{host}:{}", self.address.port()));
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(hosts.chain(self.access.hosts.iter().cloned()))
            .with_allowed_origins(origins.into_iter().chain(self.access.origins.iter().cloned()))
            .with_max_request_body_bytes(MAX_BODY);
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE_SESSION);
        StreamableHttpService::new(move || Ok(Front::new(&hub)), Arc::new(sessions), config)
    }
}

async fn answer(
    service: Service,
    key: Option<blake3::Hash>,
    request: Request<Incoming>,
) -> Result<Response<BoxBody<Bytes, Infallible>>, Infallible> {
    let refusal = |status, text: &'static str| {
        let mut response = Response::new(Full::from(text).boxed());
        *response.status_mut() = status;
        response
    };
    Ok(if key.is_some_and(|key| !gives(request.headers(), key)) {
        let mut response = refusal(StatusCode::UNAUTHORIZED, "give the client key as `Authorization: Bearer KEY`\n");
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        response
    } else if request.uri().path().trim_end_matches('/') != PATH {
        refusal(StatusCode::NOT_FOUND, "MCP is served at /mcp\n")
    } else {
        service.handle(request).await
    })
}

/// Hashes are compared in constant time.
fn gives(headers: &HeaderMap, key: blake3::Hash) -> bool {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let bearer = text(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
    [bearer, text("x-toolsieve-key")].into_iter().flatten().any(|given| blake3::hash(given.trim().as_bytes()) == key)
}
