//! A gateway on a private port, served by threads of its own.

use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

use pyo3::prelude::*;
use tokio::sync::oneshot;
use toolsieve::cli::hosted;
use toolsieve::gateway::Server;
use toolsieve::{Error, ErrorKind};

use crate::waiting::interruptibly;

/// More than one Python process can keep busy.
const WORKERS: usize = 2;
const BLOCKING_THREADS: usize = 8;

/// The way to the provider, where it is not the system's.
#[derive(FromPyObject)]
struct Network {
    proxy: Option<String>,
    authorities: Vec<Vec<u8>>,
}

/// Dropping it stops the server, and does not wait for that.
struct Serving {
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

#[pyclass(frozen, module = "toolsieve_gateway._native")]
pub(crate) struct Gateway {
    #[pyo3(get)]
    url: String,
    process: u32,
    serving: Mutex<Option<Serving>>,
}

#[pymethods]
impl Gateway {
    #[new]
    fn new(py: Python<'_>, settings: String, secret: String, network: Option<Network>) -> PyResult<Self> {
        interruptibly(py, move || Self::start(&settings, &secret, network))
    }

    /// Stops taking requests, and waits for the open ones and for the usage log.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let Some(Serving { stop, thread }) = self.take_serving() else { return Ok(()) };
        drop(stop);
        interruptibly(py, move || {
            let _panic_was_printed = thread.join();
            Ok(())
        })
    }
}

impl Gateway {
    fn start(settings: &str, secret: &str, network: Option<Network>) -> Result<Self, Error> {
        let no_thread = |error| Error::new(ErrorKind::Setting, format!("cannot start the gateway's threads: {error}"));
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(WORKERS).max_blocking_threads(BLOCKING_THREADS).thread_name("toolsieve");
        let runtime = runtime.enable_all().build().map_err(no_thread)?;
        let server = runtime.block_on(async {
            let mut builder = hosted::builder(settings).await?;
            if let Some(Network { proxy, authorities }) = network {
                builder = authorities.into_iter().fold(builder.proxy(proxy), |builder, der| builder.authority(der));
            }
            Server::bind_private(secret, builder.build().await?).await
        })?;
        let url = format!("http://{}/{secret}", server.address());
        let (stop, stopped) = oneshot::channel();
        let serve = move || {
            runtime.block_on(server.serve(async { drop(stopped.await) }));
            // A catalog may still be being embedded.
            runtime.shutdown_background();
        };
        let thread = std::thread::Builder::new().name("toolsieve".to_owned()).spawn(serve).map_err(no_thread)?;
        Ok(Self { url, process: std::process::id(), serving: Mutex::new(Some(Serving { stop, thread })) })
    }

    /// `None` in a forked child, which has none of the threads.
    fn take_serving(&self) -> Option<Serving> {
        if self.process != std::process::id() {
            return None;
        }
        self.serving.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // Stopping would wake the parent's runtime, and take locks that no thread here can give back.
            std::mem::forget(std::mem::take(&mut self.serving));
        }
    }
}
