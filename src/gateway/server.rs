//! An HTTP server of the gateway's own.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio_io_timeout::TimeoutStream;

use super::secret_path::SecretPath;
use super::service::Gateway;
use crate::error::{Error, ErrorKind, Result};

/// hyper's buffers grow to this for each connection, and it bounds a request's head.
const BUFFER_BYTES: usize = 32 << 10;
const BACKLOG: u32 = 4096;
const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// A gateway on a port, as `toolsieve serve` runs it.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    gateway: Gateway,
    secret: Option<SecretPath>,
}

impl Server {
    /// Listens on `address`, and raises the process's limit of open files. Port 0 takes a free one.
    ///
    /// # Errors
    /// If the address is taken, or not this machine's, or if it is beyond loopback for a gateway that signs with its
    /// own AWS keys and has no client key.
    pub async fn bind(address: SocketAddr, gateway: Gateway) -> Result<Self> {
        let unbound = |error| {
            let message = format!("cannot listen on {address}: {error}; choose another address with --listen");
            Error::new(ErrorKind::Setting, message).with_cause(error)
        };
        if !address.ip().is_loopback() {
            gateway.expose()?;
        }
        raise_file_limit();
        let listener = listen(address).map_err(unbound)?;
        let address = listener.local_addr().map_err(unbound)?;
        let holds_credential = gateway.holds_credential();
        if gateway.front().client_key.is_none() && (holds_credential || !address.ip().is_loopback()) {
            let risk = if holds_credential { "holds a credential of its own" } else { "listens beyond loopback" };
            tracing::warn!("the gateway {risk}, and anyone who reaches it may use it; set --client-key");
        }
        Ok(Self { listener, address, gateway, secret: None })
    }

    /// Listens on a free port of loopback, and serves only paths below `/{secret}`. So whoever is given that URL may
    /// use the gateway, and nobody else on the machine. It changes nothing about the process.
    ///
    /// # Errors
    /// If no port can be had.
    pub async fn bind_private(secret: &str, gateway: Gateway) -> Result<Self> {
        let unbound = |error| Error::caused(ErrorKind::Setting, "cannot listen on loopback", error);
        let listener = listen((Ipv4Addr::LOCALHOST, 0).into()).map_err(unbound)?;
        let address = listener.local_addr().map_err(unbound)?;
        Ok(Self { listener, address, gateway, secret: Some(SecretPath::new(secret)) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, and then until the open requests have ended.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Self { listener, gateway, secret, .. } = self;
        let graceful = GracefulShutdown::new();
        let mut stop = std::pin::pin!(stop);
        let (serving, _) = watch::channel(());
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = &mut stop => break,
            };
            match accepted.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
                Ok(socket) => {
                    let watcher = graceful.watcher();
                    tokio::spawn(connection(socket, gateway.clone(), secret, watcher, serving.subscribe()));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(AFTER_A_FAILED_ACCEPT).await;
                }
            }
        }
        drop((listener, serving));
        if tokio::time::timeout(gateway.front().drain_timeout, graceful.shutdown()).await.is_err() {
            tracing::warn!("requests are still open after --drain-timeout, and are cut off");
        }
        gateway.close().await;
    }
}

/// Serves one connection in HTTP/1, or in HTTP/2 without TLS, which AWS's JavaScript client insists on.
async fn connection(
    socket: TcpStream,
    gateway: Gateway,
    secret: Option<SecretPath>,
    watcher: Watcher,
    mut serving: watch::Receiver<()>,
) {
    let patience = gateway.front().header_timeout;
    // HTTP/2 opens with `PRI`, in one write.
    let mut start = [0; 3];
    let peeked = tokio::select! {
        biased;
        peeked = tokio::time::timeout(patience, socket.peek(&mut start)) => peeked,
        _ = serving.changed() => return,
    };
    if !matches!(peeked, Ok(Ok(1..))) {
        return;
    }
    let mut socket = TimeoutStream::new(socket);
    socket.set_write_timeout(Some(gateway.reader_patience()));
    let service = service_fn(move |request| {
        let gateway = gateway.clone();
        async move {
            Ok::<_, Infallible>(match secret {
                Some(secret) => secret.handle(&gateway, request).await,
                None => gateway.handle(request).await,
            })
        }
    });
    let socket = TokioIo::new(Box::pin(socket));
    let _closed = if start == *b"PRI" {
        let mut http = http2::Builder::new(TokioExecutor::new());
        http.timer(TokioTimer::new()).keep_alive_interval(patience).max_header_list_size(BUFFER_BYTES as u32);
        watcher.watch(http.serve_connection(socket, service)).await
    } else {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(BUFFER_BYTES);
        watcher.watch(http.serve_connection(socket, service)).await
    };
}

/// Each open stream takes two descriptors, and the usual soft limit is 1,024.
fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _unchanged = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
