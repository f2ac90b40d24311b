//! Which model to load, and with which runtime.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::download::Manifest;
use super::embedder::{Embedder, model_error};
use super::folder::Folder;
use super::rten::RtenEmbedder;
use crate::error::Result;

const MANIFESTS: [(&str, &str); 2] = [
    ("english", include_str!("../../models/english.toml")),
    ("multilingual", include_str!("../../models/multilingual.toml")),
];

/// What runs a [`Model`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runtime {
    /// Pure Rust; needs nothing installed.
    #[default]
    Rten,
    /// fastembed, on an ONNX Runtime library that `ORT_DYLIB_PATH` names.
    Fastembed,
}

/// An embedding model, not yet loaded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Model {
    name: String,
    runtime: Runtime,
    cache: Option<PathBuf>,
}

impl Default for Model {
    fn default() -> Self {
        Self::new("english")
    }
}

impl Model {
    /// `english`, `multilingual`, the path of a model's folder, or with [`Runtime::Fastembed`] a name
    /// on fastembed's list.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), runtime: Runtime::default(), cache: None }
    }

    /// Chooses the runtime.
    #[must_use]
    pub fn with_runtime(self, runtime: Runtime) -> Self {
        Self { runtime, ..self }
    }

    /// Keeps downloads and tool vectors in `folder`, instead of `TOOLSIEVE_CACHE` or the user's cache.
    #[must_use]
    pub fn with_cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// Downloads the model's files unless they are there with their pinned checksums, and returns their folder.
    /// This blocks.
    ///
    /// # Errors
    /// If the name is unknown, or the download fails or does not match its checksum.
    pub fn pull(&self) -> Result<PathBuf> {
        if let Some((name, manifest)) = MANIFESTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&self.name)) {
            let manifest: Manifest = toml::from_str(manifest).map_err(model_error)?;
            return manifest.pull(name, &self.cache().join("models").join(name));
        }
        if Path::new(&self.name).is_dir() {
            return Ok(PathBuf::from(&self.name));
        }
        #[cfg(feature = "fastembed")]
        if self.runtime == Runtime::Fastembed {
            return super::fast::pull(&self.name, &self.cache().join("models"));
        } else if super::fast::listed(&self.name).is_some() {
            return Err(model_error(format!(
                "`{}` is on fastembed's list, and needs `--runtime fastembed`",
                self.name
            )));
        }
        Err(model_error(format!(
            "unknown model `{}`: use `english`, `multilingual` or the path of a model's folder",
            self.name
        )))
    }

    /// Loads the model, after downloading it on first use. This blocks.
    ///
    /// # Errors
    /// As for [`Model::pull`], or if the runtime cannot load the files.
    pub fn load(&self) -> Result<Arc<dyn Embedder>> {
        match self.runtime {
            Runtime::Rten => Ok(RtenEmbedder::shared(&Folder::new(self.pull()?))?),
            #[cfg(feature = "fastembed")]
            Runtime::Fastembed if self.name.eq_ignore_ascii_case("multilingual") => Err(model_error(
                "`multilingual` needs `--runtime rten`; on fastembed's list it is ParaphraseMLMiniLML12V2",
            )),
            #[cfg(feature = "fastembed")]
            Runtime::Fastembed => {
                // Before a download that it would make useless.
                super::fast::load_library()?;
                Ok(Arc::new(super::fast::FastEmbedder::load(&self.name, &Folder::new(self.pull()?))?))
            }
            #[cfg(not(feature = "fastembed"))]
            Runtime::Fastembed => Err(model_error("this build lacks the `fastembed` feature")),
        }
    }

    /// Whether it is one of ours, and its files are not all in the cache.
    #[cfg(feature = "turn")]
    pub(crate) fn needs_download(&self) -> bool {
        let found = MANIFESTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&self.name));
        let manifest = found.and_then(|(name, text)| Some((name, toml::from_str::<Manifest>(text).ok()?)));
        manifest.is_some_and(|(name, manifest)| !manifest.is_in(&self.cache().join("models").join(name)))
    }

    pub(crate) fn cache(&self) -> PathBuf {
        let chosen = self.cache.clone().or_else(|| std::env::var_os("TOOLSIEVE_CACHE").map(PathBuf::from));
        chosen.unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("toolsieve"))
    }
}
