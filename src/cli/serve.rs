//! The command `serve`.

use anyhow::Result;

use super::runtime::{block_on, termination};
use crate::config::ServeArgs;
use crate::gateway::Server;

pub(super) fn run(args: ServeArgs) -> Result<()> {
    block_on(async {
        let gateway = args.builder().await?.build().await?;
        let server = Server::bind(args.listen, gateway).await?;
        let first = termination()?;
        tracing::info!("listening on http://{}", server.address());
        let (stopping, stop) = tokio::sync::oneshot::channel();
        let signals = async {
            first.await;
            let again = termination()?;
            tracing::info!("finishing the open requests; a second signal cuts them off");
            let _gone = stopping.send(());
            again.await;
            anyhow::bail!("stopped with requests still open")
        };
        tokio::select! {
            () = server.serve(async { drop(stop.await) }) => Ok(()),
            cut_off = signals => cut_off,
        }
    })
}
