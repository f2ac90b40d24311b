//! The English model's table of word pieces: the vectors that its transformer starts from.
//!
//! They already put "umbrella" near "rain", and looking one up costs a thousandth of a run of the model.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use ndarray::Array1;
use prost::Message;
use tokenizers::Tokenizer;

use super::embedder::Embedding;

const TABLE: &str = "embeddings.word_embeddings.weight_quantized";
/// The size of BERT's English vocabulary. Other models' tables are not known to serve.
const PIECES: usize = 30_522;
/// Its words stand from about here on, the commonest first.
const FIRST_WORD: f32 = 1900.0;

/// As much of `onnx.proto` as leads to a graph's constants.
#[derive(Message)]
struct ModelFile {
    #[prost(message, optional, tag = "7")]
    graph: Option<Constants>,
}

#[derive(Message)]
struct Constants {
    #[prost(message, repeated, tag = "5")]
    tensors: Vec<Tensor>,
}

#[derive(Message)]
struct Tensor {
    #[prost(uint64, repeated, tag = "1")]
    shape: Vec<u64>,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes = "bytes", tag = "9")]
    data: Bytes,
}

/// Rows are read from the model's file as they are needed, since a second copy of the table would take 12 MB.
pub(super) struct Lexicon {
    file: Mutex<File>,
    /// Where the table starts. It has one row of `width` bytes for each piece.
    start: u64,
    width: usize,
}

impl Lexicon {
    pub fn open(onnx: &Path) -> Option<Self> {
        let mut file = File::open(onnx).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let bytes = Bytes::from(bytes);
        let tensors = ModelFile::decode(bytes.clone()).ok()?.graph?.tensors;
        let Tensor { shape, data, .. } = tensors.into_iter().find(|tensor| tensor.name == TABLE)?;
        // Decoding copies nothing, so `data` lies within `bytes`.
        let start = data.as_ptr().addr().checked_sub(bytes.as_ptr().addr()).filter(|start| *start < bytes.len())?;
        let width = data.len() / PIECES;
        (shape == [PIECES as u64, width as u64]).then(|| Self { file: Mutex::new(file), start: start as u64, width })
    }

    pub fn embed(&self, tokenizer: &Tokenizer, word: &str) -> Option<Embedding> {
        let whole = tokenizer.token_to_id(word);
        let pieces = match whole {
            Some(whole) => vec![whole],
            None => tokenizer.encode_fast(word, false).ok()?.get_ids().to_vec(),
        };
        let mut sum = Array1::<f32>::zeros(self.width);
        for piece in pieces {
            sum.iter_mut().zip(self.row(piece)?).for_each(|(sum, value)| *sum += f32::from(value));
        }
        // Centring also takes away the zero point of the quantisation.
        let mean = sum.mean()?;
        let rarity = (whole.map_or(PIECES as f32, |rank| rank as f32) / FIRST_WORD).max(1.0).ln();
        Some(Embedding { rarity, ..Embedding::new((sum - mean).to_vec()) })
    }

    fn row(&self, piece: u32) -> Option<Vec<u8>> {
        let mut row = vec![0; self.width];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.start + u64::from(piece) * self.width as u64)).ok()?;
        file.read_exact(&mut row).ok()?;
        Some(row)
    }
}
