"""What Loomlet would use on this machine, and what a model is."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from loomlet.config.recipe import Hardware
from loomlet.machine import processor
from loomlet.runtime.choice import choose
from loomlet.store.folder import Bundle


def info(model: Path | None, hardware: Hardware) -> dict[str, Any]:
    reasons = choose(hardware).reasons
    facts: dict[str, Any] = {name: version(name) for name in ("loomlet", "torch", "numba")}
    facts["processor"] = f"{processor().name}, {processor().instructions}"
    facts |= {name: value for name, (value, _) in reasons.items()}
    if model:
        bundle = Bundle.open(model)
        parameters = sum(weight.numel() for weight in bundle.network.parameters())
        facts |= {"task": bundle.config.task, "parameters": parameters, "vocab_size": len(bundle.target)}
        facts |= bundle.config.model.model_dump(include={"layers", "decoder_layers", "width", "heads", "ffn_width"})
    return facts | {"why": {name: why for name, (_, why) in reasons.items()}}
