//! The command `mcp`.

use std::io::{IsTerminal, stdin};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::future::OptionFuture;

use super::runtime::{block_on, hang_up, termination};
use crate::config::{RouterArgs, StateArgs, address, positive_seconds, seconds, size, usage_folder};
use crate::mcp_server::{Access, HttpServer, Hub, HubSettings, serve_stdio};
use crate::registry::Registry;
use crate::store::Store;
use crate::usage::Writer;

/// Serve MCP: three tools that find and call all those of a registry's servers
#[derive(Args)]
#[command(after_help = "\
A search returns at most --max-tools definitions, here 5 by default. Tools that --pin names are listed directly.

Examples:
  toolsieve mcp --registry servers.json
  toolsieve mcp --registry servers.json --pin 'read_*' --learn
  toolsieve mcp --registry servers.json --listen 8788")]
pub(super) struct Mcp {
    /// Serve streamable HTTP at /mcp on this address, in place of standard I/O; a port alone is one on loopback
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Over HTTP, serve only requests that give this key as a bearer token; better set as TOOLSIEVE_CLIENT_KEY
    #[arg(long, value_name = "KEY")]
    client_key: Option<String>,
    /// A name by which clients reach this machine; may be repeated
    #[arg(long, value_name = "HOST", value_delimiter = ',', requires = "listen")]
    allow_host: Vec<String>,
    /// Serve requests with this Origin, such as https://app.example.com:443; may be repeated
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', requires = "listen")]
    allow_origin: Vec<String>,
    /// How long the first list of tools may wait for the servers
    #[arg(long, value_name = "SECONDS", default_value = "8", value_parser = seconds)]
    start_wait: Duration,
    /// How long a call may go without a result or progress
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = positive_seconds)]
    tool_timeout: Duration,
    /// How long a search waits for the embedding model, and for the tools' vectors, before words alone decide
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    embed_wait: Duration,
    /// Learn which searches lead to which calls
    #[arg(long)]
    learn: bool,
    /// The folder of the usage log, or `off` [default: `usage` in the state folder]
    #[arg(long, value_name = "DIR")]
    usage_log: Option<PathBuf>,
    /// The size that the usage log is kept under
    #[arg(long, value_name = "SIZE", default_value = "256MB", value_parser = size)]
    usage_log_size: usize,
    #[command(flatten)]
    router: RouterArgs,
    #[command(flatten)]
    state: StateArgs,
}

impl Mcp {
    pub fn run(self) -> Result<()> {
        let file = self.router.registry.as_ref().context("give the file of your servers with --registry FILE")?;
        let registry = Registry::load(file)?;
        ensure!(registry.servers().next().is_some(), "{} has no MCP server other than toolsieve", file.display());
        block_on(async {
            let terminated = termination()?;
            // A handler would undo `nohup`, under which an HTTP server may well run.
            let hung_up = OptionFuture::from(self.listen.is_none().then(hang_up).transpose()?);
            let http = match self.listen {
                Some(address) => Some(HttpServer::bind(address, self.access()).await?),
                None => None,
            };
            let hub = Hub::start(registry.clone(), self.settings(registry)?)?;
            let outcome = tokio::select! {
                outcome = serve(&hub, http) => outcome,
                () = terminated => Ok(()),
                Some(()) = hung_up => Ok(()),
            };
            hub.close().await;
            outcome
        })
    }

    fn access(&self) -> Access {
        let key = self.client_key.as_deref().map(str::trim).filter(|key| !key.is_empty()).map(str::to_owned);
        Access { key, hosts: self.allow_host.clone(), origins: self.allow_origin.clone() }
    }

    fn settings(&self, registry: Registry) -> Result<HubSettings> {
        let usage_log = usage_folder(self.usage_log.as_deref(), &self.state);
        Ok(HubSettings {
            router: self.router.options(Some(Arc::new(registry)))?,
            learn: self.learn,
            embed_wait: self.embed_wait,
            start_wait: self.start_wait,
            tool_timeout: self.tool_timeout,
            store: Store::new(&self.state.location(), self.state.bounds())?,
            usage_log: usage_log.map(|folder| Writer::start(folder, self.usage_log_size as u64)),
        })
    }
}

async fn serve(hub: &Arc<Hub>, http: Option<HttpServer>) -> Result<()> {
    if let Some(http) = http {
        tracing::info!("listening on {}", http.url());
        match http.serve(hub).await {}
    }
    if stdin().is_terminal() {
        tracing::info!(
            "waiting for an MCP client on standard input; `toolsieve check --connect FILE` tries the servers"
        );
    }
    Ok(serve_stdio(hub).await?)
}
