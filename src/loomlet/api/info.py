"""What Loomlet would use on this machine, and what a model is."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from loomlet.config.hardware import hardware_of
from loomlet.machine import processor
from loomlet.runtime.choice import choose
from loomlet.store.bundles import StackBundle
from loomlet.store.folder import Bundle
from loomlet.store.opening import open_model


def info(model: str | Path | None, device: str | None, precision: str | None, threads: int | None) -> dict[str, Any]:
    stored = open_model(model) if model else None
    reasons = choose(hardware_of(device, precision, threads), training=bool(stored and not stored.has_int8)).reasons
    facts: dict[str, Any] = {name: version(name) for name in ("loomlet", "torch", "numba")}
    facts["processor"] = f"{processor().name}, {processor().instructions}"
    facts |= {name: value for name, (value, _) in reasons.items()}
    if stored:
        facts |= describe(stored.bundle)
    return facts | {"why": {name: why for name, (_, why) in reasons.items()}}


def describe(bundle: Bundle | StackBundle) -> dict[str, Any]:
    shape = {"layers", "width", "heads", "ffn_width", "max_positions"}
    facts: dict[str, Any]
    if isinstance(bundle, Bundle):
        facts = {
            "task": bundle.config.task,
            "languages": " to ".join(code or "unknown" for code in bundle.config.languages),
        }
        shape = {"recurrent", "layers", "width"} if bundle.config.model.recurrent else shape
        shape.add("decoder_layers")
    else:
        heads, embedding = bundle.config.heads, bundle.config.embedding
        facts = {"task": ", ".join(heads) or "embed", "pooling": embedding.pooling}
        shape = {"width"} if bundle.config.words else shape
        for index, (name, head) in enumerate(heads.items()):
            if head.labels and name != "elmo":
                facts[f"{name}_labels" if index else "labels"] = ", ".join(head.labels)
    network = bundle.network
    facts |= {"parameters": network.size, "vocab_size": network.vocab_size}
    return facts | {key: value for key, value in bundle.config.model.settings().items() if key in shape}
