//! All that the router derives from one catalog.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use globset::GlobSet;

use super::bm25::Bm25;
use super::copies::Copies;
use super::family::{Families, Kinship, Member};
use super::keywords::Keywords;
use super::limits::Limits;
use super::profile::Profile;
use super::selection::Reason;
use super::semantic::{Semantic, embed_tool};
use super::standing;
use super::vectors::Vectors;
use super::word_vectors::WordVectors;
use crate::catalog::Catalog;
use crate::embed::Encoder;
use crate::error::Result;

/// One step of preparing makes this many vectors: some tens of milliseconds of work.
const VECTORS_PER_STEP: usize = 4;
/// Further actions of a catalog's tools are found by their words alone.
const MAX_EMBEDDED_ACTIONS: usize = 1024;

/// Tools by which agent frameworks hand a conversation on, or return structured output.
const STRUCTURAL: [&str; 6] =
    ["transfer_to_", "transfer_back_to_", "final_result", "final_answer", "structuredoutput", "structured_output"];

pub(super) struct Index {
    pub catalog: Catalog,
    pub profiles: Vec<Arc<Profile>>,
    pub limits: Limits,
    pub keywords: Keywords,
    pub bm25: Bm25,
    pub word_vectors: Option<WordVectors>,
    /// The tools that are selected whatever is asked.
    pub always: Vec<(usize, Reason)>,
    pub copies: Copies,
    families: OnceLock<Families>,
    encoder: Option<Arc<Encoder>>,
    /// Each tool, and each action with its place in its tool.
    to_embed: Vec<(usize, Option<usize>)>,
    /// How many of those have their vector. It is held for a step, so that no two threads embed the same.
    filled: Mutex<usize>,
    /// Set once the tools are embedded; `None` if that failed.
    semantic: OnceLock<Option<Semantic>>,
}

impl Index {
    pub fn new(
        catalog: Catalog,
        profiles: Vec<Arc<Profile>>,
        encoder: Option<Arc<Encoder>>,
        pins: &GlobSet,
        limits: Limits,
    ) -> Self {
        let sums: Option<Vec<_>> = profiles.iter().map(|profile| profile.words.as_ref()).collect();
        let reason = |name: &str| match name.to_lowercase() {
            _ if pins.is_match(name) => Some(Reason::Pinned),
            name if STRUCTURAL.iter().any(|prefix| name.starts_with(prefix)) => Some(Reason::Structural),
            _ => None,
        };
        let mut always: Vec<_> =
            catalog.tools().enumerate().filter_map(|(at, tool)| Some((at, reason(&tool.name)?))).collect();
        if limits.standing_tools {
            let standing = standing::among(&catalog, profiles.iter().map(|profile| profile.standing));
            let others = standing.into_iter().filter(|(at, _)| reason(catalog.at(*at).name()).is_none());
            always.extend(others.map(|(at, duty)| (at, Reason::Standing(duty))));
        }
        let actions = profiles.iter().enumerate();
        let actions = actions.flat_map(|(tool, profile)| (0..profile.actions.len()).map(move |at| (tool, Some(at))));
        Self {
            to_embed: (0..catalog.len()).map(|tool| (tool, None)).chain(actions.take(MAX_EMBEDDED_ACTIONS)).collect(),
            keywords: Keywords::new(profiles.iter().map(|profile| &profile.patterns[..])),
            bm25: Bm25::new(&profiles.iter().map(|profile| &profile.document).collect::<Vec<_>>()),
            word_vectors: encoder.as_ref().zip(sums).and_then(|(encoder, sums)| WordVectors::new(encoder, &sums)),
            always,
            copies: Copies::new(&catalog, profiles.iter().map(|profile| profile.identity)),
            families: OnceLock::new(),
            filled: Mutex::new(0),
            semantic: OnceLock::new(),
            catalog,
            profiles,
            limits,
            encoder,
        }
    }

    pub fn kinship(&self) -> Kinship<'_> {
        let members: Vec<Member> = self
            .profiles
            .iter()
            .map(|profile| Member { origin: &profile.origin, document: &profile.document })
            .collect();
        let families = self.families.get_or_init(|| Families::new(&self.catalog, &members));
        Kinship { catalog: &self.catalog, bm25: &self.bm25, families, members }
    }

    /// Embeds a few tools, and says whether more are left.
    pub fn prepare_step(&self) -> bool {
        let mut filled = self.filled.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(encoder) = self.encoder.as_ref().filter(|_| self.semantic.get().is_none()) else { return false };
        let semantic = match self.embed_some(encoder, &mut filled) {
            Ok(None) => return true,
            Ok(semantic) => semantic,
            Err(error) => {
                tracing::warn!("cannot embed the tools, so keywords alone choose among them: {error}");
                None
            }
        };
        self.semantic.get_or_init(|| semantic);
        false
    }

    /// `None` while vectors are missing.
    fn embed_some(&self, encoder: &Arc<Encoder>, filled: &mut usize) -> Result<Option<Semantic>> {
        let mut allowed = VECTORS_PER_STEP;
        for (tool, action) in &self.to_embed[*filled..] {
            let profile = &self.profiles[*tool];
            let action = action.map(|at| &profile.actions[at]);
            let slot = action.map_or(&profile.vector, |action| &action.vector);
            if slot.get().is_none() {
                if allowed == 0 {
                    return Ok(None);
                }
                allowed -= 1;
                let vector = match action {
                    Some(action) => encoder.tool(&[(1.0, action.text.clone())])?,
                    None => embed_tool(encoder, self.catalog.at(*tool))?,
                };
                slot.get_or_init(|| vector);
            }
            *filled += 1;
        }
        let tools: Vec<_> = self.profiles.iter().filter_map(|profile| profile.vector.get()).collect();
        let of_action = |(tool, action): &(usize, Option<usize>)| {
            Some((*tool, self.profiles[*tool].actions[(*action)?].vector.get()?))
        };
        let actions: Vec<_> = self.to_embed.iter().filter_map(of_action).collect();
        Ok(Some(Semantic::new(Arc::clone(encoder), Vectors::new(&tools, &actions)?)))
    }

    #[cfg(feature = "turn")]
    pub fn is_prepared(&self) -> bool {
        self.encoder.is_none() || self.semantic.get().is_some()
    }

    pub fn semantic(&self) -> Option<&Semantic> {
        self.semantic.get()?.as_ref()
    }
}
