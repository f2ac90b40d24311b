//! What is done with a request, and how tools join its conversation.

use std::fmt;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind};

/// What the gateway does with a request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// Trim while keeping the provider's cache; send all tools where trimming would not pay
    #[default]
    Auto,
    /// Pick afresh for each user turn: for providers without a cache, and small context windows
    PerTurn,
    /// Simplify schemas and drop no tool
    Lossless,
    /// Forward untouched, and record what `auto` would have saved and missed
    Shadow,
    /// Forward untouched
    Off,
}

impl Mode {
    pub(crate) const NAMES: &str = "auto, per-turn, lossless, shadow or off";
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::deserialize(name.trim().to_lowercase().into_deserializer()).map_err(|_: serde::de::value::Error| {
            Error::new(ErrorKind::Setting, format!("unknown mode `{name}`: use {}", Self::NAMES))
        })
    }
}

/// How a tool joins a conversation that is under way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum LateTools {
    /// By the provider's own route, on the models known to have one
    #[default]
    Auto,
    /// By the provider's own route, on every model of a format that has one
    Native,
    /// As a definition in a note, called through `use_tool`
    Note,
}
