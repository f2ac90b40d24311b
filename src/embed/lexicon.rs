//! The English model's table of word pieces: the vectors that its transformer starts from.
//!
//! They already put "umbrella" near "rain", and looking one up costs a thousandth of a run of the model.

use bytes::Bytes;
use ndarray::Array1;
use prost::Message;
use tokenizers::Tokenizer;

use super::embedder::Embedding;

const TABLE: &str = "embeddings.word_embeddings.weight_quantized";
/// The size of BERT's English vocabulary. Other models' tables are not known to serve.
const PIECES: usize = 30_522;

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

pub(super) struct Lexicon {
    /// One row of bytes for each piece.
    table: Vec<u8>,
}

impl Lexicon {
    pub fn read(onnx: Vec<u8>) -> Option<Self> {
        let tensors = ModelFile::decode(Bytes::from(onnx)).ok()?.graph?.tensors;
        let Tensor { shape, data, .. } = tensors.into_iter().find(|tensor| tensor.name == TABLE)?;
        (shape == [PIECES as u64, (data.len() / PIECES) as u64]).then(|| Self { table: data.to_vec() })
    }

    pub fn embed(&self, tokenizer: &Tokenizer, word: &str) -> Option<Embedding> {
        let pieces = match tokenizer.token_to_id(word) {
            Some(whole) => vec![whole],
            None => tokenizer.encode_fast(word, false).ok()?.get_ids().to_vec(),
        };
        let width = self.table.len() / PIECES;
        let mut sum = Array1::<f32>::zeros(width);
        for piece in pieces {
            let row = self.table.chunks_exact(width.max(1)).nth(piece as usize)?;
            sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += f32::from(*value));
        }
        // Centring also takes away the zero point of the quantisation.
        let mean = sum.mean()?;
        Some(Embedding::new((sum - mean).to_vec()))
    }
}
