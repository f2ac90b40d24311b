//! Turns a BERT's safetensors weights into an int8 ONNX graph.
//!
//! The word table, four fifths of a multilingual model, stays on disk and is read a row at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::{Mutex, PoisonError};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;

use super::embedder::model_error;
use super::folder::Folder;
use super::onnx::{Attribute, Element, Graph};
use crate::error::Result;

pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const WORDS: &str = "word_embeddings";
pub(super) const POSITIONS: &str = "position_ids";
/// Larger int8 weights can saturate on x86 processors without VNNI.
const INT8_LIMIT: f32 = 63.0;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

struct Weights {
    file: Mutex<File>,
    metadata: Metadata,
    data_start: u64,
}

impl Weights {
    fn open(folder: &Folder) -> std::io::Result<Self> {
        let mut file = File::open(folder.path().join(WEIGHTS))?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let metadata = serde_json::from_reader(std::io::BufReader::new((&file).take(length)))?;
        Ok(Self { file: Mutex::new(file), metadata, data_start: length.saturating_add(8) })
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        let info = self.metadata.info(name).or_else(|| self.metadata.info(&format!("bert.{name}")));
        info.filter(|info| info.dtype == Dtype::F32)
            .ok_or_else(|| model_error(format!("{WEIGHTS} has no 32-bit tensor `{name}`")))
    }

    fn floats(&self, offset: usize, count: usize) -> Result<Vec<f32>> {
        let mut bytes = vec![0; count * 4];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let read =
            file.seek(SeekFrom::Start(self.data_start + offset as u64)).and_then(|_| file.read_exact(&mut bytes));
        read.map_err(|error| model_error(format!("cannot read {WEIGHTS}: {error}")))?;
        Ok(bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
    }

    fn tensor(&self, name: &str) -> Result<(Vec<usize>, Vec<f32>)> {
        let info = self.info(name)?;
        Ok((info.shape.clone(), self.floats(info.data_offsets.0, info.shape.iter().product())?))
    }
}

pub(super) struct WordTable {
    weights: Weights,
    offset: usize,
    pub width: usize,
}

impl WordTable {
    pub fn rows(&self, ids: &[u32]) -> Result<Vec<f32>> {
        let rows: Result<Vec<_>> =
            ids.iter().map(|id| self.weights.floats(self.offset + *id as usize * self.width * 4, self.width)).collect();
        Ok(rows?.concat())
    }
}

pub(super) fn convert(folder: &Folder) -> Result<(Vec<u8>, WordTable)> {
    let invalid = |name: &str, cause: &dyn std::fmt::Display| {
        model_error(format!("{}: {cause}", folder.path().join(name).display()))
    };
    let config: Config =
        serde_json::from_slice(&folder.read("config.json")?).map_err(|error| invalid("config.json", &error))?;
    if config.model_type != "bert" || config.num_attention_heads == 0 {
        return Err(invalid("config.json", &"only BERT models are converted; export this one to model.onnx"));
    }
    let weights = Weights::open(folder).map_err(|error| invalid(WEIGHTS, &error))?;
    let graph = Builder { graph: Graph::default(), weights: &weights, config: &config }.build()?;
    let offset = weights.info("embeddings.word_embeddings.weight")?.data_offsets.0;
    Ok((graph, WordTable { weights, offset, width: config.hidden_size }))
}

struct Builder<'a> {
    graph: Graph,
    weights: &'a Weights,
    config: &'a Config,
}

impl Builder<'_> {
    fn build(mut self) -> Result<Vec<u8>> {
        let (words, positions) = (self.graph.input(WORDS), self.graph.input(POSITIONS));
        let table = self.weight("embeddings.position_embeddings.weight")?;
        let positions = self.graph.apply("Gather", &[&table, &positions]);
        let (_, mut first_type) = self.weights.tensor("embeddings.token_type_embeddings.weight")?;
        first_type.truncate(self.config.hidden_size);
        let first_type = self.graph.floats(&[first_type.len()], &first_type);
        let typed = self.graph.apply("Add", &[&words, &first_type]);
        let mut states = self.add_and_norm(&typed, &positions, "embeddings")?;
        for layer in 0..self.config.num_hidden_layers {
            states = self.layer(&states, &format!("encoder.layer.{layer}"))?;
        }
        Ok(self.graph.finish(states))
    }

    fn layer(&mut self, input: &str, name: &str) -> Result<String> {
        let (heads, width) = (self.config.num_attention_heads, self.config.hidden_size);
        let quantized = self.quantize(input);
        let split = self.graph.integers(&[1, -1, heads as i64, (width / heads) as i64]);
        let mut by_head = |part: &str, order: &[i64]| -> Result<String> {
            let projected = self.linear(&quantized, &format!("{name}.attention.self.{part}"))?;
            let projected = self.graph.apply("Reshape", &[&projected, &split]);
            Ok(self.graph.apply_with("Transpose", &[&projected], Attribute::ints("perm", order)))
        };
        let (query, key, value) =
            (by_head("query", &[0, 2, 1, 3])?, by_head("key", &[0, 2, 3, 1])?, by_head("value", &[0, 2, 1, 3])?);
        let scale = self.graph.floats(&[], &[((width / heads) as f32).sqrt().recip()]);
        let scores = self.graph.apply("MatMul", &[&query, &key]);
        let scores = self.graph.apply("Mul", &[&scores, &scale]);
        let attention = self.graph.apply_with("Softmax", &[&scores], Attribute::int("axis", -1));
        let mixed = self.graph.apply("MatMul", &[&attention, &value]);
        let mixed = self.graph.apply_with("Transpose", &[&mixed], Attribute::ints("perm", &[0, 2, 1, 3]));
        let joined = self.graph.integers(&[1, -1, width as i64]);
        let mixed = self.graph.apply("Reshape", &[&mixed, &joined]);
        let attended = self.dense(&mixed, &format!("{name}.attention.output"))?;
        let attended = self.add_and_norm(&attended, input, &format!("{name}.attention.output"))?;

        let wide = self.dense(&attended, &format!("{name}.intermediate"))?;
        let wide = self.graph.apply("Gelu", &[&wide]);
        let output = self.dense(&wide, &format!("{name}.output"))?;
        self.add_and_norm(&output, &attended, &format!("{name}.output"))
    }

    fn weight(&mut self, name: &str) -> Result<String> {
        let (shape, values) = self.weights.tensor(name)?;
        Ok(self.graph.floats(&shape, &values))
    }

    fn add_and_norm(&mut self, left: &str, right: &str, name: &str) -> Result<String> {
        let sum = self.graph.apply("Add", &[left, right]);
        let (scale, bias) =
            (self.weight(&format!("{name}.LayerNorm.weight"))?, self.weight(&format!("{name}.LayerNorm.bias"))?);
        Ok(self.graph.apply_with(
            "LayerNormalization",
            &[&sum, &scale, &bias],
            Attribute::float("epsilon", self.config.layer_norm_eps),
        ))
    }

    /// The values, their scale and their zero point.
    fn quantize(&mut self, input: &str) -> [String; 3] {
        self.graph.node("DynamicQuantizeLinear", &[input], Vec::new())
    }

    fn dense(&mut self, input: &str, name: &str) -> Result<String> {
        let quantized = self.quantize(input);
        self.linear(&quantized, &format!("{name}.dense"))
    }

    /// Each output column has its own scale.
    fn linear(&mut self, [input, input_scale, zero_point]: &[String; 3], name: &str) -> Result<String> {
        let (shape, values) = self.weights.tensor(&format!("{name}.weight"))?;
        let [outputs, inputs @ (1..)] = shape[..] else {
            return Err(model_error(format!("`{name}.weight` is not a matrix")));
        };
        let mut transposed = vec![0; values.len()];
        let mut scales = Vec::with_capacity(outputs);
        for (output, row) in values.chunks(inputs).enumerate() {
            let scale = row.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / INT8_LIMIT;
            for (input, value) in row.iter().enumerate() {
                transposed[input * outputs + output] = ((value / scale).round() as i8).cast_unsigned();
            }
            scales.push(scale);
        }
        let (weight, scales) = (
            self.graph.constant(Element::Int8, &[inputs, outputs], transposed),
            self.graph.floats(&[outputs], &scales),
        );
        let product = self.graph.apply("MatMulInteger", &[input, &weight, zero_point]);
        let product = self.graph.apply_with("Cast", &[&product], Attribute::int("to", Element::Float as i64));
        let scales = self.graph.apply("Mul", &[input_scale, &scales]);
        let scaled = self.graph.apply("Mul", &[&product, &scales]);
        let bias = self.weight(&format!("{name}.bias"))?;
        Ok(self.graph.apply("Add", &[&scaled, &bias]))
    }
}
