"""Downloads a SmolLM model and writes it to FOLDER/model.gguf, without needing torch.

Usage: convert.py REPOSITORY FOLDER
"""

import json
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

Weights = NDArray[np.float32]


@dataclass(frozen=True)
class Family:
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str


# By `model_type`.
FAMILIES = {
    "llama": Family(gguf.MODEL_ARCH.LLAMA, "smollm"),
    "smollm3": Family(gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}


def read_tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """Reads a safetensors file of bfloat16, a type that numpy lacks."""
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(header_size))
    data = np.memmap(path, mode="r", offset=8 + header_size)
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}, not BF16")
        halves = np.frombuffer(data[slice(*entry["data_offsets"])], dtype="<u2")
        # A bfloat16 is the upper half of a float32.
        widened = np.left_shift(halves, 16, dtype=np.uint32)
        yield name, widened.view(np.float32).reshape(entry["shape"])


def interleave_rotary_halves(weights: Weights, head_size: int) -> Weights:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    within_head = np.arange(head_size).reshape(2, -1).T.ravel()
    rows = [start + within_head for start in range(0, len(weights), head_size)]
    return weights[np.concatenate(rows)]


def describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def describe_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], family: Family) -> None:
    by_id = {number: (token, gguf.TokenType.NORMAL) for token, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        by_id[added["id"]] = (added["content"], kind)
    tokens = [by_id[number] for number in range(len(by_id))]
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list([token for token, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges(merges)
    writer.add_add_bos_token(False)


def main(repository: str, folder: Path) -> None:
    wanted = ["config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors"]
    download = Path(snapshot_download(repository, local_dir=folder / "download", allow_patterns=wanted))
    config = json.loads((download / "config.json").read_bytes())
    family = FAMILIES[config["model_type"]]
    partial = folder / "model.partial"
    writer = gguf.GGUFWriter(partial, config["model_type"])
    describe_model(writer, config)
    describe_tokenizer(writer, json.loads((download / "tokenizer.json").read_bytes()), family)

    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for shard in sorted(download.glob("*.safetensors")):
        for name, weights in read_tensors(shard):
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                weights = interleave_rotary_halves(weights, head_size)
            # Norms are tiny and sensitive, so only matrices are quantised.
            kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
            target = f"{names[name.removesuffix('.weight')]}.weight"
            writer.add_tensor(target, gguf.quantize(weights, kind), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(folder / "model.gguf")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
