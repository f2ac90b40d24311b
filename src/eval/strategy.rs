//! The ways of choosing tools that are compared, each with an engine of its own.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::simulator::Simulator;
use crate::error::Result;
use crate::select::Stages;
use crate::store::Location;
use crate::turn::{Engine, Settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strategy {
    Toolsieve,
    Taught,
    AllTools,
    Keywords,
    Bm25,
    Embeddings,
}

impl Strategy {
    fn settings(self, ours: &Settings, scratch: &Path) -> Settings {
        let mut settings = ours.clone();
        let routing = &mut settings.routing;
        let none = Stages { keywords: false, bm25: false, embeddings: false };
        routing.limits.stages = match self {
            Self::Toolsieve => return settings,
            Self::Taught => routing.limits.stages,
            Self::AllTools => none,
            Self::Keywords => Stages { keywords: true, ..none },
            Self::Bm25 => Stages { bm25: true, ..none },
            Self::Embeddings => Stages { embeddings: true, ..none },
        };
        // No strategy may gain from what another has left in a cache.
        let encoder = routing.encoder.take().filter(|_| routing.limits.stages.embeddings);
        routing.encoder = encoder.map(|encoder| Arc::new(encoder.forgetful()));
        routing.chooser = routing.chooser.take().filter(|_| self == Self::Taught).map(|chooser| chooser.forgetful());
        if self == Self::Taught {
            routing.learn = true;
            settings.state = Location::Folder(scratch.to_owned());
        }
        settings
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Toolsieve => "toolsieve",
            Self::Taught => "toolsieve, taught",
            Self::AllTools => "all tools",
            Self::Keywords => "keywords only",
            Self::Bm25 => "BM25 only",
            Self::Embeddings => "embeddings only",
        })
    }
}

impl Serialize for Strategy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub(super) struct Runner<'a> {
    pub strategy: Strategy,
    pub engine: Arc<Engine>,
    pub simulator: &'a Simulator,
}

impl<'a> Runner<'a> {
    /// What is learned goes into the folder `scratch`.
    pub fn new(strategy: Strategy, ours: &Settings, simulator: &'a Simulator, scratch: &Path) -> Result<Self> {
        Ok(Self { strategy, engine: Engine::new(strategy.settings(ours, scratch))?, simulator })
    }
}
