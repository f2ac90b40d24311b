//! The HTTP server around [`Engine`].

mod handle;
mod headers;
mod observe;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};

use handle::Gateway;

use crate::config::ServeArgs;
use crate::error::{Error, ErrorKind, Result};
use crate::turn::{Engine, Observer, Settings};
use crate::upstream::Base;

/// hyper's buffers grow to this for each connection, and it bounds a request's head.
const BUFFER_BYTES: usize = 32 << 10;
const BACKLOG: u32 = 4096;

pub(crate) struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
    gateway: Arc<Gateway>,
    watch: observe::Watch,
}

impl Server {
    /// `settings` are those of `args`. `also` gets each request's record.
    pub async fn bind(args: ServeArgs, mut settings: Settings, also: Option<Observer>) -> Result<Self> {
        let unbound = |error| {
            Error::new(
                ErrorKind::Setting,
                format!("cannot listen on {}: {error}; choose another address with --listen", args.listen),
            )
        };
        let listener = listen(args.listen).map_err(unbound)?;
        let address = listener.local_addr().map_err(unbound)?;
        let holds_credential = args.router.chooser_key.is_some() || args.upstreams().any(Base::has_credential);
        if args.client_key.is_none() && (holds_credential || !address.ip().is_loopback()) {
            let risk = if holds_credential { "holds a credential of its own" } else { "listens beyond loopback" };
            tracing::warn!("the gateway {risk}, and anyone who reaches it may use it; set --client-key");
        }
        let watch = observe::Watch::start(&args).await?;
        settings.observer = Some(watch.observer(also));
        let engine = Engine::new(settings)?;
        watch.attach(&engine);
        engine.warm_up().await;
        Ok(Self { listener, address, gateway: Arc::new(Gateway::new(args, engine)), watch })
    }

    /// Serves until `stop`, and then until the open requests have ended.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let (limits, graceful, mut stop) = (&self.gateway.args.limits, GracefulShutdown::new(), std::pin::pin!(stop));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(limits.header_timeout).max_buf_size(BUFFER_BYTES);
        loop {
            let accepted = tokio::select! {
                accepted = self.listener.accept() => accepted,
                () = &mut stop => break,
            };
            match accepted.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
                Ok(socket) => {
                    let gateway = Arc::clone(&self.gateway);
                    let service = service_fn(move |request| Arc::clone(&gateway).handle(request));
                    tokio::spawn(graceful.watch(http.serve_connection(TokioIo::new(socket), service)));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(self.listener);
        if tokio::time::timeout(limits.drain_timeout, graceful.shutdown()).await.is_err() {
            tracing::warn!("requests are still open after --drain-timeout, and are cut off");
        }
        self.gateway.engine.settle().await;
        drop(self.gateway);
        self.watch.stop().await;
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    // Each open stream takes two descriptors, and the usual soft limit is 1,024.
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _unchanged = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Waits for SIGTERM or Ctrl-C. The handlers are in place when this returns.
pub(crate) fn termination() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
