"""How a family of checkpoints is described, and how a description becomes a config and a table of names."""

import json
from copy import replace
from typing import Any, Literal

from msgspec import Struct, field

from loomlet.config.model import ModelConfig
from loomlet.config.schema import Settings
from loomlet.errors import LoomletError

from ..naming import Source, Table

ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "swish": "swish",
    "silu": "swish",
}
NEVER: Settings = {"quantization_config": None, "pruned_heads": {}, "add_cross_attention": False}


class Head(Struct, frozen=True):
    names: Table  # within the head, apart from the output layer's "output_bias"
    hidden: Literal["tanh", "relu"] | None = None


class Family(Struct, frozen=True, kw_only=True):
    keys: dict[str, tuple[str, Any]]  # our setting: their key, and transformers' default for it
    fixed: Settings  # our settings that are the same throughout the family
    required: Settings = field(default_factory=dict)  # their keys of which we can compute only this value
    activations: dict[str, str] = field(default_factory=ACTIVATIONS.copy)
    causal: bool = False
    padded_positions: bool = False  # the first token's row comes after the row of the padding id
    tokenizer: Literal["wordpiece", "gpt", "gpt2", "roberta", "marian"]

    prefix: str  # that stored names may start with
    embeddings: str
    output: str  # the output layer's matrix
    names: Table
    blocks: dict[str, tuple[str, Table]]  # our stack: its blocks' prefix, and the names in a block
    heads: dict[str, Head] = field(default_factory=dict)
    unused: str  # a pattern for the tensors that we can do without

    def model_config(self, theirs: Settings, origin: str, **ours: Any) -> ModelConfig:
        for key, value in (NEVER | self.required).items():
            if theirs.get(key) not in (None, value):
                raise unsupported(origin, key, theirs[key], json.dumps(value))
        settings = {name: theirs.get(key, default) for name, (key, default) in self.keys.items()}
        if settings["activation"] not in self.activations:
            raise unsupported(origin, self.keys["activation"][0], settings["activation"], ", ".join(self.activations))
        settings["activation"] = self.activations[settings["activation"]]
        settings["ffn_width"] = settings.get("ffn_width") or 4 * settings["width"]
        if self.padded_positions:
            settings["first_position"] = theirs.get("pad_token_id", 1) + 1
            settings["max_positions"] -= settings["first_position"]
        return ModelConfig.checked(settings | self.fixed | ours, origin)

    def table(self, model: ModelConfig) -> Table:
        """The names of all but the heads."""
        table: Table = {
            **self.names,
            "embeddings.shared": Source(f"{self.embeddings}|{self.output}", tied=True),
            "embeddings.input": self.embeddings,
            "embeddings.output": self.output,
        }
        for stack, (prefix, names) in self.blocks.items():
            count = model.decoder_layers if stack == "decoder" else model.layers
            for n in range(count):
                places = {"block": f"{prefix}.{n}", "next": f"{prefix}.{n + 1}"}
                table |= {f"{stack}.blocks.{n}.{ours}": _placed(theirs, places) for ours, theirs in names.items()}
            if model.norm_first:
                table[f"{stack}.blocks.{count - 1}.after_ffn"] = table["final_norm"]
        return table

    def plain(self, name: str) -> str:
        """A stored name without its prefix, and with a norm's tensors called what they are called today."""
        module, dot, leaf = name.removeprefix(self.prefix).rpartition(".")
        return module + dot + {"gamma": "weight", "beta": "bias"}.get(leaf, leaf)


def _placed(row: Source | str, places: dict[str, str]) -> Source | str:
    return row.format_map(places) if isinstance(row, str) else replace(row, name=row.name.format_map(places))


def unsupported(origin: object, key: str, value: object, supported: str) -> LoomletError:
    return LoomletError(
        f"{origin} has {key}={json.dumps(value)}, which Loomlet cannot run. Use a model with: {supported}."
    )
