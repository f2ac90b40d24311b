//! A downloaded model's files.

use toolsieve::Model;

#[test]
fn a_file_that_changed_on_disk_is_not_taken_for_the_model() {
    let (whole, cache) = (Model::default().pull().unwrap(), tempfile::TempDir::new().unwrap());
    let copy = cache.path().join("models/english").join(whole.file_name().unwrap());
    std::fs::create_dir_all(copy.join("onnx")).unwrap();
    for file in ["onnx/model_quantized.onnx", "tokenizer.json"] {
        std::fs::copy(whole.join(file), copy.join(file)).unwrap();
    }
    // This makes a download fail before it reaches for the network.
    std::fs::create_dir(copy.join(".lock")).unwrap();
    let model = Model::default().with_cache(cache.path());
    assert_eq!(model.pull().unwrap(), copy);

    let mut altered = std::fs::read(copy.join("tokenizer.json")).unwrap();
    altered[1000] ^= 1;
    std::fs::write(copy.join("tokenizer.json"), altered).unwrap();
    let message = model.pull().unwrap_err().to_string();
    let advice =
        ["tokenizer.json does not have its pinned sha256", "toolsieve model pull", "HF_ENDPOINT", "--model none"];
    assert!(advice.iter().all(|words| message.contains(words)), "{message}");
}
