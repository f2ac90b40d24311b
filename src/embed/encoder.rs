//! An embedder with its caches: requests in memory, tools on disk.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use moka::sync::Cache;
use ndarray::Array1;

use super::embedder::{Embedder, Embedding, unit};
use super::model::Model;
use crate::error::Result;
use crate::text::ends;

/// About as much English as the model reads.
pub(crate) const EMBEDDED_BYTES: usize = 640;
const MEMORY_BYTES: u64 = 4 << 20;
/// Some 200 MB, at one disk block a vector.
const VECTORS_ON_DISK: usize = 50_000;

pub(crate) struct Encoder {
    embedder: Arc<dyn Embedder>,
    recent: Cache<blake3::Hash, Arc<Embedding>>,
    folder: PathBuf,
}

impl Encoder {
    pub fn load(model: &Model) -> Result<Self> {
        Ok(Self::new(model.load()?, &model.cache()))
    }

    pub fn new(embedder: Arc<dyn Embedder>, cache: &Path) -> Self {
        let folder = cache.join("vectors-1").join(&blake3::hash(embedder.id().as_bytes()).to_hex()[..16]);
        Self { embedder, recent: memory(), folder }
    }

    /// The same model, with no message in its memory.
    #[cfg(feature = "cli")]
    pub fn forgetful(&self) -> Self {
        Self { embedder: Arc::clone(&self.embedder), recent: memory(), folder: self.folder.clone() }
    }

    #[cfg(feature = "turn")]
    pub fn id(&self) -> &str {
        self.embedder.id()
    }

    pub fn word(&self, word: &str) -> Option<Embedding> {
        self.embedder.look_up(word)
    }

    /// For what users write, which never reaches the disk.
    pub fn request(&self, text: &str) -> Result<Arc<Embedding>> {
        let text = ends(text, EMBEDDED_BYTES);
        self.recent
            .try_get_with(blake3::hash(text.as_bytes()), || self.embedder.embed(&text).map(Arc::new))
            .map_err(Arc::unwrap_or_clone)
    }

    /// The weighted sum of the texts' vectors, which together describe one tool.
    pub fn tool(&self, texts: &[(f32, String)]) -> Result<Array1<f32>> {
        let path = self.folder.join(blake3::hash(format!("{texts:?}").as_bytes()).to_hex().as_str());
        if let Some(vector) = read_vector(&path) {
            return Ok(vector);
        }
        let mut sum: Option<Array1<f32>> = None;
        for (weight, text) in texts {
            let vector = self.embedder.embed(text)?.vector * *weight;
            sum = Some(sum.filter(|sum| sum.len() == vector.len()).map_or(vector.clone(), |sum| sum + vector));
        }
        let vector = unit(sum.unwrap_or_default());
        if let Err(error) = self.write_vector(&path, &vector) {
            tracing::debug!("cannot keep a tool's vector in {}: {error}", self.folder.display());
        }
        Ok(vector)
    }

    fn write_vector(&self, path: &Path, vector: &Array1<f32>) -> std::io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&vector.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())?;
        file.persist(path)?;
        // About one write in 256 looks at the folder's size.
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"00")) {
            self.forget_oldest()?;
        }
        Ok(())
    }

    fn forget_oldest(&self) -> std::io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.flatten().collect();
        if files.len() > VECTORS_ON_DISK {
            files.sort_by_cached_key(|file| file.metadata().and_then(|found| found.modified()).ok());
            files[..files.len() - VECTORS_ON_DISK * 9 / 10].iter().try_for_each(|file| fs::remove_file(file.path()))?;
        }
        Ok(())
    }
}

fn memory() -> Cache<blake3::Hash, Arc<Embedding>> {
    let bytes = |_: &_, embedding: &Arc<Embedding>| {
        (4 * (embedding.vector.len() + embedding.tokens.as_ref().map_or(0, |all| all.len()))) as u32
    };
    Cache::builder().max_capacity(MEMORY_BYTES).weigher(bytes).build()
}

/// A damaged file is not of length one, and is computed again.
fn read_vector(path: &Path) -> Option<Array1<f32>> {
    let vector: Array1<f32> =
        fs::read(path).ok()?.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
    ((vector.dot(&vector) - 1.0).abs() < 1e-5).then_some(vector)
}
