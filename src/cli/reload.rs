//! Gives a running gateway its settings anew, on SIGHUP and when one of their files changes.

mod snapshot;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::{Stream, StreamExt};

use snapshot::Snapshot;

use crate::config::{Configuration, ServeArgs};
use crate::error::with_causes;
use crate::gateway::{Gateway, GatewayBuilder};

/// A change counts once two looks this far apart have seen the same.
const INTERVAL: Duration = Duration::from_millis(500);

/// What a command makes of its settings before a gateway gets them.
pub(super) type Adjust = fn(&mut ServeArgs) -> Result<()>;

pub(super) struct Reloader {
    configuration: Configuration,
    adjust: Adjust,
    /// The files as the settings in force were read from them.
    accepted: Snapshot,
    /// As they were at the last reload, good or bad.
    tried: Snapshot,
}

impl Reloader {
    /// Also returns the gateway that `args` describe, whose files are watched from now on.
    pub async fn new(configuration: Configuration, args: &ServeArgs, adjust: Adjust) -> Result<(Self, GatewayBuilder)> {
        let named = configuration.path().map(PathBuf::from).into_iter().chain(args.files());
        let before = Snapshot::of(named).await;
        let builder = args.builder().await?;
        let accepted = before.clone().for_files(before.paths().chain(builder.registry_files())).await;
        Ok((Self { configuration, adjust, tried: accepted.clone(), accepted }, builder))
    }

    /// Never ends. Each of the `orders` asks for a reload at once.
    pub async fn watch(mut self, gateway: Gateway, orders: impl Stream<Item = ()>) {
        let mut orders = std::pin::pin!(orders.chain(futures_util::stream::pending()));
        let mut latest = self.tried.clone();
        loop {
            let is_ordered = tokio::time::timeout(INTERVAL, orders.next()).await.is_ok();
            let earlier = std::mem::replace(&mut latest, Snapshot::of(self.tried.paths()).await);
            if is_ordered || latest == earlier && latest != self.tried {
                self.tried = latest.clone();
                match self.reload(&gateway).await {
                    Ok(()) => tracing::info!("reloaded the settings"),
                    Err(error) => tracing::warn!("the settings stay as they were: {}", with_causes(&*error)),
                }
            }
        }
    }

    async fn reload(&mut self, gateway: &Gateway) -> Result<()> {
        let own: Vec<PathBuf> = self.configuration.path().map(PathBuf::from).into_iter().collect();
        self.check_not_emptied(&own)?;
        let (mut args, unapplied) = self.configuration.read_again()?;
        (self.adjust)(&mut args)?;
        // A file that the settings now name is watched even if it is bad, so that mending it counts.
        self.tried = self.tried.clone().for_files(self.tried.paths().chain(args.files())).await;
        self.check_not_emptied(&args.files())?;
        let builder = args.builder().await?;
        let files = [own, args.files(), builder.registry_files()].concat();
        self.check_not_emptied(&files)?;
        gateway.reload(builder).await?;
        self.accepted = self.tried.clone().for_files(files).await;
        self.tried = self.accepted.clone();
        for flag in unapplied {
            tracing::warn!("`{flag}` has changed, and needs a restart");
        }
        Ok(())
    }

    /// An editor may empty a file before it writes, and an empty file is valid.
    fn check_not_emptied(&self, files: &[PathBuf]) -> Result<()> {
        match files.iter().find(|file| self.tried.is_blank(file) && self.accepted.has_text(file)) {
            Some(file) => bail!("{} has become empty", file.display()),
            None => Ok(()),
        }
    }
}

/// Each SIGHUP. The handler is in place when this returns.
pub(super) fn hangups() -> std::io::Result<impl Stream<Item = ()>> {
    #[cfg(unix)]
    {
        let mut arrivals = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
        Ok(futures_util::stream::poll_fn(move |context| arrivals.poll_recv(context)))
    }
    #[cfg(not(unix))]
    Ok(futures_util::stream::empty())
}
