//! Writes an ONNX graph: the few messages of `onnx.proto` that a BERT needs.

use prost::Message;

const OPSET: i64 = 20;
const IR_VERSION: i64 = 9;

#[derive(Clone, Copy)]
pub(super) enum Element {
    Float = 1,
    Int8 = 3,
    Int64 = 7,
}

#[derive(Message)]
struct ModelProto {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    opset_import: Vec<OperatorSet>,
}

#[derive(Message)]
struct OperatorSet {
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<Constant>,
    #[prost(message, repeated, tag = "11")]
    input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    output: Vec<ValueInfo>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    output: Vec<String>,
    #[prost(string, tag = "4")]
    op_type: String,
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<Attribute>,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, optional, tag = "2")]
    f: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    i: Option<i64>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    ints: Vec<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

#[derive(Message)]
struct Constant {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes = "vec", tag = "9")]
    raw_data: Vec<u8>,
}

#[derive(Message)]
struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
}

impl Attribute {
    pub fn float(name: &str, value: f32) -> Self {
        Self { name: name.to_owned(), f: Some(value), kind: 1, ..Self::default() }
    }

    pub fn int(name: &str, value: i64) -> Self {
        Self { name: name.to_owned(), i: Some(value), kind: 2, ..Self::default() }
    }

    pub fn ints(name: &str, values: &[i64]) -> Self {
        Self { name: name.to_owned(), ints: values.to_vec(), kind: 7, ..Self::default() }
    }
}

/// Each method returns the name of the value that it adds.
impl Graph {
    pub fn input(&mut self, name: &str) -> String {
        self.input.push(ValueInfo { name: name.to_owned() });
        name.to_owned()
    }

    pub fn constant(&mut self, element: Element, shape: &[usize], raw_data: Vec<u8>) -> String {
        let name = format!("constant{}", self.initializer.len());
        let dims = shape.iter().map(|size| *size as i64).collect();
        self.initializer.push(Constant { dims, data_type: element as i32, name: name.clone(), raw_data });
        name
    }

    pub fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        self.constant(Element::Float, shape, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    pub fn integers(&mut self, values: &[i64]) -> String {
        self.constant(Element::Int64, &[values.len()], values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    pub fn node<const OUTPUTS: usize>(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attribute: Vec<Attribute>,
    ) -> [String; OUTPUTS] {
        let outputs = std::array::from_fn(|index| format!("value{}.{index}", self.node.len()));
        let input = inputs.iter().map(ToString::to_string).collect();
        self.node.push(Node { input, output: outputs.to_vec(), op_type: operator.to_owned(), attribute });
        outputs
    }

    pub fn apply_with(&mut self, operator: &str, inputs: &[&str], attribute: Attribute) -> String {
        let [output] = self.node(operator, inputs, vec![attribute]);
        output
    }

    pub fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        let [output] = self.node(operator, inputs, Vec::new());
        output
    }

    pub fn finish(mut self, output: String) -> Vec<u8> {
        self.output.push(ValueInfo { name: output });
        ModelProto { ir_version: IR_VERSION, graph: Some(self), opset_import: vec![OperatorSet { version: OPSET }] }
            .encode_to_vec()
    }
}
