"""From a published or stored model to one with the tasks' heads, ready to train."""

import json
from collections.abc import Sequence
from copy import replace
from typing import Any

import numpy as np
from tokenizers import Tokenizer, processors

from loomlet.config.heads import HeadConfig, StackConfig
from loomlet.config.tuning import TuningRecipe
from loomlet.data.pretrained import Pretrained
from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.models.single import SingleStack
from loomlet.store.bundles import StackBundle, Stored
from loomlet.tasks import answer, choose, similarity
from loomlet.tasks.labels import Labels

from ..inheriting import inherit
from .material import Material

READER = 128  # the width of the LSTM over word vectors


def with_heads(stored: Stored, materials: Sequence[Material], recipe: TuningRecipe) -> tuple[StackBundle, set[str]]:
    """The bundle, and the names of the heads that start from nothing."""
    if not isinstance(old := stored.bundle, StackBundle):
        raise LoomletError(f"{recipe.backbone} is a translator. Give --from a model such as BERT or GPT-2.")
    if old.config.words and any(each.kind == "answer" for each in materials):
        raise LoomletError(f"{recipe.backbone} is a model of words. For `answer`, give --from a model such as BERT.")
    continued = {each.name: name for each in materials if (name := _continued(each, old.config, len(materials) == 1))}
    heads = {each.name: _head(each, old, continued.get(each.name), recipe) for each in materials}
    vocabulary, vocab_size = _with_markers(old)
    changes: dict[str, Any] = recipe.model.given
    if not old.config.causal:  # nothing will read its output layer
        changes |= {"tie_embeddings": True, "output_bias": False}
    words = old.config.words
    if words and not words.reader:
        words, changes = replace(words, reader=READER), {"dropout": 0.2} | changes
    model = replace(old.config.model, **changes)
    config = replace(old.config, words=words, model=model, heads=heads, vocab_size=vocab_size)
    bundle = StackBundle(config, SingleStack(config), vocabulary)
    inherit(bundle, stored, continued, recipe.seed)

    for each in materials:
        if each.name in continued:
            log.info("The task %s goes on from the model's head %s.", each.name, continued[each.name])
            _warn_of_what_is_kept(heads[each.name], each, recipe)
    return bundle, heads.keys() - continued.keys()


def _warn_of_what_is_kept(head: HeadConfig, material: Material, recipe: TuningRecipe) -> None:
    advice = "For a new head, give --task a new name."
    if recipe.pooling == "token" and head.reader == "mean":
        log.warning("That head reads the mean of the tokens, whatever `pooling` says. %s", advice)
    if (more := len(head.labels) - len(material.labels)) > 0 and head.kind == "classify":
        log.warning("It can still give labels that this data lacks: %s of its %s. %s", more, len(head.labels), advice)


def _continued(material: Material, old: StackConfig, alone: bool) -> str | None:
    """The head of the task's own name; or for a lone task that has none, the only head that fits its data."""

    def fits(head: HeadConfig) -> bool:
        texts = len(head.columns.text) == len(material.columns.text) if head.columns and material.columns else True
        is_alike = head.kind == material.kind or (material.kind == "rank" and head.may_rank)
        return is_alike and not head.multi_label and (texts or head.kind == "choose")

    def knows_the_labels(head: HeadConfig) -> bool:
        known = [label for label in material.labels if Labels(head.labels, by_place=False).find(label)]
        return not material.labels or 2 * len(known) > len(material.labels)

    heads = {name: head for name, head in old.heads.items() if fits(head)}
    if material.name != material.kind or not alone:
        named = heads.get(material.name)
        return material.name if named and (material.kind != "tag" or knows_the_labels(named)) else None
    found = [name for name, head in heads.items() if knows_the_labels(head)]
    return found[0] if len(found) == 1 else None


def _head(material: Material, bundle: StackBundle, continued: str | None, recipe: TuningRecipe) -> HeadConfig:
    kind, window, old = material.kind, recipe.batch.max_length, bundle.config
    settings: dict[str, Any] = {"kind": kind, "labels": material.labels}
    if continued:
        head = old.heads[continued]
        known, given = Labels(head.labels, by_place=False), set(material.labels)
        # Where the data has both, 1.10 is not a spelling of 1.1.
        added = [x for x in material.labels if not (name := known.find(x)) or (name != x and name in given)]
        own = given.difference(added) if kind == "classify" and not head.columns else ()
        respelt = {known.find(label): label for label in own}  # a published head takes the user's spelling
        labels = [*(respelt.get(name, name) for name in head.labels), *added]
        settings = head.settings() | {"kind": kind, "labels": labels, "temperature": 1, "abstain": None}
    elif kind in ("classify", "similarity", "rank", "choose"):
        is_pair = material.columns and len(material.columns.text) == 2
        if old.words:
            settings["reader"] = "mean"
        elif kind == "classify" and is_pair and recipe.pair_head == "san":
            settings["reader"] = "san"
        elif old.embedding.trained and old.embedding.pooling == "mean" and recipe.pooling == "auto":
            settings["reader"] = "mean"
        elif not old.causal:
            settings["hidden"] = "tanh"
        settings["symmetric"] = old.causal and kind == "similarity"
    if kind == "choose":
        settings["first_choice"] = choose.first_number(material.train + material.valid, 1)
    if kind == "answer":
        allowed = HeadConfig.checked(settings).longest_answer
        settings["longest_answer"] = max(allowed, answer.longest_answer(bundle.vocabulary, material.train))
    if kind == "similarity":
        values = np.array(similarity.references(None, material.train))
        if not values.std():
            raise LoomletError(
                f"Every score in {material.train[0].path} is the same. Pick another column with --label."
            )
        scale, shift = settings.get("scale", 1), settings.get("shift", 0)
        alike = abs(values.mean() - shift) < scale and 0.5 < values.std() / scale < 2
        if not (settings.get("columns") and alike):  # or else a head of ours keeps the scale that it learnt
            settings |= {"scale": float(values.std()), "shift": float(values.mean())}
    settings["window"] = window if window < old.model.max_positions else None
    return HeadConfig.checked(settings | {"dropout": material.config.head_dropout, "columns": material.columns})


def _with_markers(old: StackBundle) -> tuple[Vocabulary, int]:
    """GPT's start, delimiter and extract tokens. No text can spell them."""
    vocabulary, size = old.vocabulary, old.config.vocab_size
    tokenizer, start, end = Tokenizer.from_str(vocabulary.definition), vocabulary.start, vocabulary.end
    if old.config.causal and not tokenizer.num_special_tokens_to_add(False):
        names = "<start>", "<delimiter>", "<extract>"
        framing = processors.TemplateProcessing(
            single="<start> $A <extract>",
            pair="<start> $A <delimiter> $B <extract>",
            special_tokens=[(name, size + i) for i, name in enumerate(names)],
        )
        before = [tokenizer.post_processor] if json.loads(vocabulary.definition)["post_processor"] else []
        tokenizer.post_processor, size = processors.Sequence([*before, framing]), size + len(names)
    return Pretrained(tokenizer, end if start is None else start, end, vocabulary.mask), size
