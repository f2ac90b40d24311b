//! The command `serve`.

use anyhow::Result;

use super::reload::{Reloader, hangups};
use super::runtime::{block_on, termination};
use crate::config::{Configuration, ServeArgs};
use crate::gateway::Server;

pub(super) fn run(args: ServeArgs, configuration: Configuration) -> Result<()> {
    block_on(async {
        let orders = hangups()?;
        let (reloader, builder) = Reloader::new(configuration, &args, |_| Ok(())).await?;
        let gateway = builder.build().await?;
        let server = Server::bind(args.listen, gateway.clone()).await?;
        let first = termination()?;
        tracing::info!("listening on http://{}", server.address());
        let (stopping, stop) = tokio::sync::oneshot::channel();
        let signals = async {
            tokio::select! {
                () = first => {}
                () = reloader.watch(gateway, orders) => {}
            }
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
