//! A TCP relay that can fail on demand. It keeps its port meanwhile, so that a "dead" server's
//! address never passes to another process.

use std::net::SocketAddr;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    To(SocketAddr),
    /// Hangs up on every connection.
    Down,
    /// Keeps every connection open and never answers.
    Stalled,
}

pub struct Relay {
    pub address: SocketAddr,
    link: watch::Sender<Link>,
    _runtime: Runtime,
}

impl Relay {
    pub fn start(link: Link) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let (link, watcher) = watch::channel(link);
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(carry(socket, watcher.clone()));
            }
        });
        Self { address, link, _runtime: runtime }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn carry(mut near: TcpStream, mut link: watch::Receiver<Link>) {
    let current = *link.borrow_and_update();
    if let Link::To(target) = current
        && let Ok(mut far) = TcpStream::connect(target).await
    {
        tokio::select! {
            biased;
            _ = link.changed() => {}
            _ = copy_bidirectional(&mut near, &mut far) => {}
        }
    }
    drop(link.wait_for(|link| *link != Link::Stalled).await);
}
