"""Write a SmolLM2 or SmolLM3 checkpoint as a GGUF file, without torch."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from pytest_lats.llm.embedded import templates

CONFIG_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
# Four bits a weight double the speed of a large model, and ruin a small one.
_LARGE_BYTES = 2 * 10**9


@dataclass(frozen=True)
class Family:
    architecture: str  # this and the next are llama.cpp's names
    pre_tokenizer: str
    template: str
    is_sharded: bool


def family_of(folder: Path) -> Family | None:
    """What the configuration files in ``folder`` describe, if it can be converted."""
    config, tokenizer, chat = _configuration(folder)
    pre_tokenizers = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    kind = [config.get("model_type"), *(step["type"] for step in pre_tokenizers)]
    if config.get("rope_scaling"):
        return None
    if kind == ["llama", "Digits", "ByteLevel"] and "chat_template" in chat:
        return Family("llama", "smollm", chat["chat_template"], is_sharded=False)
    if kind == ["smollm3", "Split", "ByteLevel"]:
        return Family("smollm3", "smaug-bpe", templates.SMOLLM3, is_sharded=True)
    return None


def converted_size(size: int) -> int:
    """A little over the bytes that a checkpoint of 16 bits a weight comes to."""
    # With their scales, Q4_0 takes 4.5 bits a weight and Q8_0 takes 8.5.
    return size // 3 if size > _LARGE_BYTES else size * 3 // 5


def convert(family: Family, folder: Path, checkpoints: Sequence[Path], output: Path) -> None:
    """Quantise the checkpoints that ``folder`` describes, and write them to ``output``."""
    config, tokenizer, _ = _configuration(folder)
    writer = gguf.GGUFWriter(output, family.architecture)
    _describe_model(writer, config)
    _describe_tokenizer(writer, config, tokenizer, family)
    large = sum(file.stat().st_size for file in checkpoints) > _LARGE_BYTES
    types = gguf.GGMLQuantizationType
    writer.add_file_type(
        gguf.LlamaFileType.MOSTLY_Q4_0 if large else gguf.LlamaFileType.MOSTLY_Q8_0
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in chain.from_iterable(map(_tensors, checkpoints)):
        if "q_proj" in name:
            tensor = _interleaved(tensor, config["num_attention_heads"])
        elif "k_proj" in name:
            tensor = _interleaved(tensor, config["num_key_value_heads"])
        if tensor.ndim == 1:
            kind = types.F32
        elif large and ".layers." in name:
            kind = types.Q4_0
        else:  # the embeddings double as the output layer, where rounding costs most
            kind = types.Q8_0
        known = names.get_name(name, try_suffixes=(".weight",))
        if known is None:
            raise ValueError(f"the tensor {name} has no place in a llama model")
        writer.add_tensor(known, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _configuration(folder: Path) -> list[Any]:
    return [json.loads((folder / name).read_bytes()) for name in CONFIG_FILES]


def _describe_model(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, config: Any, tokenizer: Any, family: Family
) -> None:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(family.template)


def _tensors(file: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """A safetensors file is eight bytes of length, a JSON header of that length, and the data."""
    data = np.memmap(file, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        first, last = entry["data_offsets"]
        raw = np.asarray(data[start + first : start + last])
        floats = gguf.dequantize(raw.reshape(*entry["shape"][:-1], -1), _stored_as(entry["dtype"]))
        yield name, floats


def _stored_as(dtype: str) -> gguf.GGMLQuantizationType:
    if dtype not in ("BF16", "F16", "F32"):
        raise ValueError(f"its weights are {dtype}, not floating point")
    return gguf.GGMLQuantizationType[dtype]


def _interleaved(tensor: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """transformers rotates the two halves of a head; llama.cpp rotates neighbouring pairs."""
    halves = tensor.reshape(heads, 2, -1, tensor.shape[1])
    pairs: NDArray[np.float32] = halves.swapaxes(1, 2).reshape(tensor.shape)
    return pairs
