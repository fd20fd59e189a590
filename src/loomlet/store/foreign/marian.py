"""Marian's translators, such as the opus-mt models."""

from pathlib import Path
from typing import cast

from loomlet.config.schema import Settings
from loomlet.data.headings import language_code

from ..documents import read_json
from ..folder import CONFIG, Bundle, FolderConfig, MarianConfig, marian_sides
from ..naming import Source, Table
from .families import MARIAN
from .family import unsupported
from .tokenizing import TARGET_VOCABULARY


def marian_bundle(folder: Path, settings: Settings) -> tuple[Bundle, Table]:
    origin = str(folder / CONFIG)
    shared, tied = settings.get("share_encoder_decoder_embeddings", True), settings.get("tie_word_embeddings", True)
    model = MARIAN.model_config(settings, origin, tie_embeddings=shared and tied)
    for key, value in {"decoder_attention_heads": model.heads, "decoder_ffn_dim": model.ffn_width}.items():
        if settings.get(key, value) != value:
            raise unsupported(origin, key, settings[key], "the same in the encoder and the decoder")
    source_rows = settings["vocab_size"]
    rows = source_rows if shared else settings.get("decoder_vocab_size") or source_rows

    search: Settings = settings | read_json(folder / "generation_config.json", optional=True)
    pad, end = search.get("pad_token_id", 58100), search.get("eos_token_id", 0)
    start = search.get("decoder_start_token_id", 58100)
    for key, token in {"decoder_start_token_id": start, "eos_token_id": end}.items():
        if token not in range(rows):
            raise unsupported(origin, key, token, f"one of its {rows} ids")
    tokenizer = read_json(folder / "tokenizer_config.json", optional=True)
    ids, separate = read_json(folder / "vocab.json"), tokenizer.get("separate_vocabs", False)
    target_ids = read_json(folder / TARGET_VOCABULARY) if separate else ids
    banned = {pad, *(words[0] for words in search.get("bad_words_ids") or [] if len(words) == 1)}
    unwritable = tuple(sorted(set(range(rows)) - (set(target_ids.values()) - banned) - {end}))
    marian = {"rows": (source_rows, rows), "start": start, "end": end, "unwritable": unwritable}

    config = FolderConfig.checked({
        "model": model,
        "decoding": {"beam": search.get("num_beams") or 4, "length_penalty": 1.0},
        "joint_vocabulary": not separate,
        "longest": model.max_positions // 2,  # leaves room for the markers, and for a longer translation
        "languages": [language_code(tokenizer.get(key)) for key in ("source_lang", "target_lang")],
        "marian": marian,
    }, origin)  # fmt: skip
    table = MARIAN.table(model)
    if tied and not shared:
        both = Source(f"decoder.embed_tokens.weight|{MARIAN.output}", tied=True)
        table |= {"embeddings.target": both, "embeddings.output": both}
    return Bundle.blank(config, *marian_sides(folder, cast(MarianConfig, config.marian), ids, target_ids)), table
