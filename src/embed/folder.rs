//! The files of a model, laid out as on the Hugging Face hub.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use tokenizers::{Tokenizer, TruncationParams};

use super::embedder::{MAX_TOKENS, model_error};
use super::lexicon::Lexicon;
use crate::error::Result;

const ONNX_FILES: [&str; 4] = ["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];

pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.0.join(name);
        std::fs::read(&path).map_err(|error| model_error(format!("cannot read {}: {error}", path.display())))
    }

    pub fn onnx_file(&self) -> Option<&'static str> {
        ONNX_FILES.into_iter().find(|name| self.0.join(name).is_file())
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let invalid = |error| model_error(format!("{}: {error}", self.0.join("tokenizer.json").display()));
        let mut tokenizer = Tokenizer::from_bytes(self.read("tokenizer.json")?).map_err(invalid)?;
        tokenizer.with_padding(None);
        tokenizer
            .with_truncation(Some(TruncationParams { max_length: MAX_TOKENS, ..TruncationParams::default() }))
            .map_err(invalid)?;
        Ok(tokenizer)
    }

    pub fn lexicon(&self, onnx_file: &str) -> Option<Lexicon> {
        Lexicon::open(&self.0.join(onnx_file))
    }

    /// An id for the weights in `name` that is the same on every machine, without reading them all.
    pub fn id(&self, runtime: &str, name: &str) -> Result<String> {
        const SAMPLE: u64 = 4 << 20;
        let path = self.0.join(name);
        let sample = || {
            let file = File::open(&path)?;
            let mut digest = blake3::Hasher::new();
            digest.update(&file.metadata()?.len().to_le_bytes()).update_reader(file.take(SAMPLE))?;
            std::io::Result::Ok(digest.finalize())
        };
        let digest = sample().map_err(|error| model_error(format!("cannot read {}: {error}", path.display())))?;
        Ok(format!("{runtime}-{}", &digest.to_hex()[..16]))
    }
}

/// How many of `ids` stand for words that the model does not know.
pub(super) fn unknown_tokens(tokenizer: &Tokenizer, ids: &[u32]) -> usize {
    let unknown = tokenizer.token_to_id("[UNK]").or_else(|| tokenizer.token_to_id("<unk>"));
    ids.iter().filter(|id| Some(**id) == unknown).count()
}
