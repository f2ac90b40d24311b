//! The fastembed runtime: more models than rten runs, on an ONNX Runtime library that the user supplies.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use fastembed::{
    EmbeddingModel, InitOptionsUserDefined, Pooling, TextEmbedding, TokenizerFiles, UserDefinedEmbeddingModel,
};
use tokenizers::Tokenizer;

use super::download::{Listed, Manifest};
use super::embedder::{Embedder, Embedding, MAX_TOKENS, model_error, readable};
use super::folder::{Folder, unknown_tokens};
use super::lexicon::Lexicon;
use crate::error::Result;

const TOKENIZER_FILES: [&str; 4] =
    ["tokenizer.json", "config.json", "special_tokens_map.json", "tokenizer_config.json"];

/// By its name in fastembed, or by its repository.
pub(super) fn listed(name: &str) -> Option<fastembed::ModelInfo<EmbeddingModel>> {
    let named = |info: &fastembed::ModelInfo<_>| {
        [format!("{:?}", info.model), info.model_code.clone()].iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    TextEmbedding::list_supported_models().into_iter().filter(named).min_by_key(|info| info.model_file.clone())
}

pub(super) fn pull(name: &str, models: &Path) -> Result<PathBuf> {
    let info = listed(name).ok_or_else(|| {
        model_error(format!("unknown model `{name}`: it is neither a folder nor on fastembed's list"))
    })?;
    let paths = TOKENIZER_FILES.map(str::to_owned).into_iter().chain([info.model_file]).chain(info.additional_files);
    let files = paths.map(|path| Listed { path, bytes: None, sha256: None }).collect();
    let home = models.join(info.model_code.replace('/', "--"));
    Manifest { repository: info.model_code, revision: "main".to_owned(), files }.pull(name, &home)
}

pub(super) struct FastEmbedder {
    id: String,
    model: Mutex<TextEmbedding>,
    tokenizer: Tokenizer,
    lexicon: Option<Lexicon>,
}

impl FastEmbedder {
    pub fn load(name: &str, folder: &Folder) -> Result<Self> {
        let info = listed(name);
        let file = info.as_ref().map(|info| info.model_file.as_str()).or(folder.onnx_file());
        let file = file.ok_or_else(|| model_error(format!("{} holds no model.onnx", folder.path().display())))?;
        // Only the first is needed to cut text into tokens; a folder may lack the others.
        let optional = |name: &str| {
            folder.read(name).unwrap_or_else(|_| br#"{"model_max_length":512,"pad_token":"[PAD]"}"#.to_vec())
        };
        let tokenizer_files = TokenizerFiles {
            tokenizer_file: folder.read(TOKENIZER_FILES[0])?,
            config_file: optional(TOKENIZER_FILES[1]),
            special_tokens_map_file: folder.read(TOKENIZER_FILES[2]).unwrap_or_else(|_| b"{}".to_vec()),
            tokenizer_config_file: optional(TOKENIZER_FILES[3]),
        };
        let pooling = info.as_ref().and_then(|info| TextEmbedding::get_default_pooling_method(&info.model));
        let mut model = UserDefinedEmbeddingModel::new(folder.read(file)?, tokenizer_files)
            .with_pooling(pooling.unwrap_or(Pooling::Mean));
        if let Some(info) = &info {
            model.output_key.clone_from(&info.output_key);
            for extra in &info.additional_files {
                model = model.with_external_initializer(
                    extra.rsplit('/').next().unwrap_or(extra).to_owned(),
                    folder.read(extra)?,
                );
            }
        }
        let options = InitOptionsUserDefined::new().with_max_length(MAX_TOKENS);
        let model = TextEmbedding::try_new_from_user_defined(model, options).map_err(model_error)?;
        Ok(Self {
            id: folder.id("fastembed", file)?,
            model: Mutex::new(model),
            tokenizer: folder.tokenizer()?,
            lexicon: folder.lexicon(file),
        })
    }
}

/// Left to itself, `ort` panics where the library is missing.
pub(super) fn load_library() -> Result<()> {
    let default = format!("{}onnxruntime{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    let path = std::env::var("ORT_DYLIB_PATH").unwrap_or(default);
    ort::init_from(&path).map(drop).map_err(|error| {
        model_error(format!(
            "fastembed cannot load ONNX Runtime from `{path}`: {error}. Install ONNX Runtime 1.24 or later and set \
             ORT_DYLIB_PATH to its library, or use `--runtime rten`"
        ))
    })
}

impl Embedder for FastEmbedder {
    fn id(&self) -> &str {
        &self.id
    }

    fn look_up(&self, word: &str) -> Option<Embedding> {
        self.lexicon.as_ref()?.embed(&self.tokenizer, word)
    }

    fn embed(&self, text: &str) -> Result<Embedding> {
        let vectors =
            self.model.lock().unwrap_or_else(PoisonError::into_inner).embed([text], None).map_err(model_error)?;
        let tokens = self.tokenizer.encode(text, false).map_err(model_error)?;
        let readable = readable(unknown_tokens(&self.tokenizer, tokens.get_ids()), tokens.len());
        Ok(Embedding { readable, ..Embedding::new(vectors.into_iter().next().unwrap_or_default()) })
    }
}
