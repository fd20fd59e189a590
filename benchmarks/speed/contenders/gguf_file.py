"""Writing GPT-2 in llama.cpp's format, at Q8_0. llama.cpp's own converter is not part of any package."""

import json
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file

Q8_0 = gguf.GGMLQuantizationType.Q8_0


def write_gpt2(source: Path, file: Path) -> None:
    config, writer = json.loads((source / "config.json").read_bytes()), gguf.GGUFWriter(file, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_tokenizer_model("none")  # it is given token ids
    writer.add_vocab_size(config["vocab_size"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, weight in load_file(source / "model.safetensors").items():
        if name.endswith(".attn.bias"):  # the causal mask
            continue
        theirs = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if weight.ndim == 1 or name == "wpe.weight":
            writer.add_tensor(theirs, weight)
        else:
            matrix = weight if name == "wte.weight" else np.ascontiguousarray(weight.T)  # stored as [in, out]
            writer.add_tensor(theirs, gguf.quantize(matrix, Q8_0), raw_dtype=Q8_0)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
