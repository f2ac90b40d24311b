//! The command `serve`.

use anyhow::Result;

use crate::config::ServeArgs;
use crate::proxy::{Server, termination};

pub(super) fn run(args: ServeArgs) -> Result<()> {
    let settings = args.settings()?;
    super::block_on(async {
        let (server, first) = (Server::bind(args, settings, None).await?, termination()?);
        tracing::info!("listening on http://{}", server.address);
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
