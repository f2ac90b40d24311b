//! The default runtime: pure Rust, one text a call.
//!
//! Dynamic int8 quantisation makes a text's vector depend on the rest of its batch, and batches were
//! no faster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use ndarray::ArrayView2;
use rten::{ModelOptions, RunOptions, ThreadPool, Value};
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, Tensor};
use tokenizers::Tokenizer;

use super::bert::{self, WordTable};
use super::embedder::{Embedder, Embedding, model_error};
use super::folder::{Folder, unknown_tokens};
use super::lexicon::Lexicon;
use crate::error::Result;

thread_local! {
    // One thread for each caller: requests run side by side instead of sharing out small matrices.
    static POOL: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

pub(super) struct RtenEmbedder {
    id: String,
    tokenizer: Tokenizer,
    lexicon: Option<Lexicon>,
    model: rten::Model,
    /// For a converted model, whose graph starts after the look-up of words.
    words: Option<WordTable>,
}

impl RtenEmbedder {
    /// The model in `folder`. All who use it at one time in a process share one copy.
    pub fn shared(folder: &Folder) -> Result<Arc<Self>> {
        static LOADED: Mutex<BTreeMap<(PathBuf, String), Weak<RtenEmbedder>>> = Mutex::new(BTreeMap::new());
        let loaded = || LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let id = match folder.onnx_file() {
            Some(name) => folder.id("rten", name)?,
            None if folder.path().join(bert::WEIGHTS).is_file() => folder.id("rten-int8", bert::WEIGHTS)?,
            None => {
                let folder = folder.path().display();
                return Err(model_error(format!("{folder} holds neither model.onnx nor {}", bert::WEIGHTS)));
            }
        };
        let key = (folder.path().to_owned(), id.clone());
        if let Some(embedder) = loaded().get(&key).and_then(Weak::upgrade) {
            return Ok(embedder);
        }
        let embedder = Arc::new(Self::load(id, folder)?);
        loaded().insert(key, Arc::downgrade(&embedder));
        Ok(embedder)
    }

    fn load(id: String, folder: &Folder) -> Result<Self> {
        // rten loads on a pool of its own, whose threads a fork leaves behind. It would wait for them for ever.
        static POOL_OWNER: OnceLock<u32> = OnceLock::new();
        if *POOL_OWNER.get_or_init(std::process::id) != std::process::id() {
            return Err(model_error(
                "cannot load a model in a process that was forked after its parent had loaded one; \
                 fork first, or spawn the process instead",
            ));
        }
        let lexicon = folder.onnx_file().and_then(|name| folder.lexicon(name));
        let mut options = ModelOptions::with_all_ops();
        options.prepack_weights(true);
        let (model, words) = match folder.onnx_file() {
            Some(name) => (options.load_file(folder.path().join(name)), None),
            None => {
                let (graph, words) = bert::convert(folder)?;
                (options.load(graph), Some(words))
            }
        };
        let model = model
            .map_err(|error| model_error(format!("cannot load the model in {}: {error}", folder.path().display())))?;
        Ok(Self { id, tokenizer: folder.tokenizer()?, lexicon, model, words })
    }

    fn inputs(&self, ids: &[u32]) -> Result<Vec<(&'static str, Value)>> {
        let row = |values: Vec<i32>| Value::from(Tensor::from_data(&[1, ids.len()], values));
        Ok(match &self.words {
            Some(words) => vec![
                (bert::WORDS, Tensor::from_data(&[1, ids.len(), words.width], words.rows(ids)?).into()),
                (bert::POSITIONS, row((0..).take(ids.len()).collect())),
            ],
            None => vec![
                ("input_ids", row(ids.iter().map(|id| id.cast_signed()).collect())),
                ("attention_mask", row(vec![1; ids.len()])),
                ("token_type_ids", row(vec![0; ids.len()])),
            ],
        })
    }
}

impl Embedder for RtenEmbedder {
    fn id(&self) -> &str {
        &self.id
    }

    fn look_up(&self, word: &str) -> Option<Embedding> {
        self.lexicon.as_ref()?.embed(&self.tokenizer, word)
    }

    fn embed(&self, text: &str) -> Result<Embedding> {
        let encoding = self.tokenizer.encode_fast(text, true).map_err(model_error)?;
        let inputs = self
            .inputs(encoding.get_ids())?
            .into_iter()
            .filter_map(|(name, value)| Some((self.model.find_node(name)?, value.into())));
        let output = *self.model.output_ids().first().ok_or_else(|| model_error("the model has no output"))?;
        let options = RunOptions::default().with_thread_pool(Some(POOL.with(Arc::clone)));
        let [states] = self.model.run_n(inputs.collect(), [output], Some(options)).map_err(model_error)?;
        let states: NdTensor<f32, 3> = states.try_into().map_err(model_error)?;
        let ([_, tokens, width], values) = (states.shape(), states.into_data());
        let states = ArrayView2::from_shape((tokens, width), &values).map_err(model_error)?;
        Ok(Embedding::from_states(states, unknown_tokens(&self.tokenizer, encoding.get_ids())))
    }
}
