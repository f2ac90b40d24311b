//! The ways of choosing tools that are compared, each with an engine of its own.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::Evaluation;
use super::simulator::Simulator;
use crate::error::Result;
use crate::select::{Limits, Stages};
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
    pub fn all(evaluation: &Evaluation) -> impl Iterator<Item = Self> {
        let wanted = [
            (Self::Toolsieve, true),
            (Self::Taught, evaluation.learn),
            (Self::AllTools, true),
            (Self::Keywords, evaluation.baselines),
            (Self::Bm25, evaluation.baselines),
            (Self::Embeddings, evaluation.baselines && evaluation.settings.encoder.is_some()),
        ];
        wanted.into_iter().filter_map(|(strategy, is_wanted)| is_wanted.then_some(strategy))
    }

    fn settings(self, ours: &Settings, scratch: &Path) -> Settings {
        let only = |stages: Stages| Settings {
            limits: Limits { stages, ..ours.limits },
            encoder: ours.encoder.as_ref().filter(|_| stages.embeddings).map(|encoder| Arc::new(encoder.forgetful())),
            chooser: None,
            ..ours.clone()
        };
        let none = Stages { keywords: false, bm25: false, embeddings: false };
        match self {
            Self::Toolsieve => ours.clone(),
            Self::Taught => Settings {
                learn: true,
                state: Location::Folder(scratch.to_owned()),
                encoder: ours.encoder.as_ref().map(|encoder| Arc::new(encoder.forgetful())),
                chooser: ours.chooser.as_ref().map(|chooser| chooser.forgetful()),
                ..ours.clone()
            },
            Self::AllTools => only(none),
            Self::Keywords => only(Stages { keywords: true, ..none }),
            Self::Bm25 => only(Stages { bm25: true, ..none }),
            Self::Embeddings => only(Stages { embeddings: true, ..none }),
        }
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
