"""What Loomlet would use on this machine, and what a model is."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from loomlet.config.recipe import hardware_of
from loomlet.machine import processor
from loomlet.runtime.choice import choose
from loomlet.store.folder import Bundle


def info(model: Path | None, device: str | None, precision: str | None, threads: int | None) -> dict[str, Any]:
    reasons = choose(hardware_of(device, precision, threads)).reasons
    facts: dict[str, Any] = {name: version(name) for name in ("loomlet", "torch", "numba")}
    facts["processor"] = f"{processor().name}, {processor().instructions}"
    facts |= {name: value for name, (value, _) in reasons.items()}
    if model:
        bundle = Bundle.open(model)
        facts |= {"task": bundle.config.task, "parameters": bundle.parameters, "vocab_size": len(bundle.target)}
        facts |= bundle.config.model.model_dump(include={"layers", "decoder_layers", "width", "heads", "ffn_width"})
    return facts | {"why": {name: why for name, (_, why) in reasons.items()}}
