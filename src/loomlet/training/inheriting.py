"""Starting a single stack from the weights of another, whose heads and vocabulary may differ."""

from pathlib import Path

import torch

from loomlet.messages import log
from loomlet.store.bundles import StackBundle, Stored

NO_HEAD_TO_LOSE = "lm", "masked_lm", "next_sentence", "elmo"


@torch.no_grad()
def inherit(bundle: StackBundle, stored: Stored, continued: dict[str, str], seed: int) -> None:
    """`continued` names the old head of each new one that has one. New rows and layers are drawn as BERT's were."""
    assert isinstance(stored.bundle, StackBundle)
    generator, weights, heads = torch.Generator().manual_seed(seed), stored.weights(), stored.bundle.config.heads
    pooler = next((name for name, head in heads.items() if head.kind == "next_sentence"), "")
    weights.setdefault("embeddings.shared", weights.get("embeddings.input"))
    for name, parameter in bundle.network.to("cpu").named_parameters():
        source = name
        if name.startswith("heads."):
            _, head, rest = name.split(".", 2)
            source = f"heads.{continued.get(head, pooler if rest.startswith('dense.') else '')}.{rest}"
        known = weights.pop(source, None) if source == name and not name.startswith("heads.") else weights.get(source)
        rows = 0 if known is None else len(known)
        if parameter.dim() == 2 and rows < len(parameter):
            parameter[rows:].normal_(
                std=parameter.shape[1] ** -0.5 if bundle.config.words else 0.02, generator=generator
            )
            if known is not None and name.startswith("embeddings."):  # or their logits would dwarf all others
                parameter[rows:] += known.mean(0)
        if known is not None:
            parameter[:rows] = known
    left = (name for name, head in heads.items() if head.kind not in NO_HEAD_TO_LOSE)
    if dropped := [name for name in left if name not in continued.values()]:
        log.info("These heads would not fit the changed encoder, and are left out: %s.", ", ".join(dropped))


def origin_of(backbone: str | None) -> str:
    """For a model card, which names no folder of the user's."""
    return "random weights" if not backbone else "a local model" if Path(backbone).is_absolute() else f"`{backbone}`"
