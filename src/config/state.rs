//! The settings of the state store.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::values;
use crate::error::{Error, ErrorKind, Result};
use crate::gateway::GatewayBuilder;
use crate::store::{Bounds, Location, Store};

#[derive(Clone, Args)]
#[command(next_help_heading = "State")]
pub(crate) struct StateArgs {
    /// The folder, or the redis:// or rediss:// URL, of the ledger and of what is learned [default: the user's state folder]
    #[arg(long, value_name = "DIR|URL")]
    state: Option<Location>,
    /// The size that the embedded store is kept under
    #[arg(long, value_name = "SIZE", default_value = "512MB", value_parser = values::size)]
    state_size: usize,
    /// How long an unused entry of the ledger is kept
    #[arg(long, value_name = "SECONDS", default_value = "2592000", value_parser = values::positive_seconds)]
    state_age: Duration,
}

impl StateArgs {
    pub fn location(&self) -> Location {
        self.state.clone().unwrap_or_else(|| Location::Folder(self.folder()))
    }

    /// The folder for this machine's own files, also where the store is Redis.
    pub fn folder(&self) -> PathBuf {
        match &self.state {
            Some(Location::Folder(folder)) => folder.clone(),
            _ => {
                dirs::state_dir().or_else(dirs::data_local_dir).unwrap_or_else(|| PathBuf::from(".")).join("toolsieve")
            }
        }
    }

    /// A store that a gateway has made already.
    pub fn open(&self) -> Result<Store> {
        match self.location() {
            Location::Folder(folder) if !folder.is_dir() => {
                Err(Error::new(ErrorKind::Setting, format!("there is no state folder at {}", folder.display())))
            }
            location => Store::new(&location, self.bounds()),
        }
    }

    pub(super) fn apply(&self, builder: GatewayBuilder) -> GatewayBuilder {
        let builder = match &self.state {
            Some(Location::Redis(url)) => builder.state_redis(url),
            _ => builder.state_folder(self.folder()),
        };
        builder.state_size(self.state_size as u64).state_age(self.state_age)
    }

    pub fn bounds(&self) -> Bounds {
        Bounds { bytes: self.state_size as u64, age: self.state_age }
    }
}
