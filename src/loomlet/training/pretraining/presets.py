"""The layouts of GPT, BERT, ELMo and word2vec, and their papers' sizes and settings."""

from loomlet.config.schema import Settings, merge

_STACK = {"positions": "learned", "scale_embeddings": False}
FAMILIES: dict[str, Settings] = {
    "lm": {"model": _STACK | {"norm_first": True, "activation": "gelu_tanh", "max_positions": 256}},
    "masked-lm": {
        "model": _STACK
        | {"activation": "gelu", "embedding_norm": True, "segments": 2, "output_bias": True, "max_positions": 128}
    },
    "elmo": {"model": {"layers": 2, "heads": 1, "max_positions": 2048}, "batch.max_length": 64},
    "word2vec": {"model": {"width": 100, "heads": 1}, "tokenizer.vocab_size": 1_000_000, "optimizer.rate": 0.025},
}


def _shape(layers: int, width: int) -> Settings:
    return {"model": {"layers": layers, "width": width, "heads": width // 64, "ffn_width": 4 * width}}


def _paper(length: int, sequences: int, vocab_size: int) -> Settings:
    return {
        "model": {"max_positions": length, "attention_dropout": 0.1},
        "tokenizer.vocab_size": vocab_size,
        "batch": {"max_length": length, "tokens": 8192, "accumulate": length * sequences // 8192},
        "optimizer": {"name": "adamw", "rate": 2.5e-4, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 0.01},
        "optimizer.clip": 1.0,
        "schedule": {"name": "cosine", "warmup": 2000},
        "checkpoint.every_seconds": 600,
    }


_GPT2 = merge(_paper(1024, 512, 50257), {"budget.epochs": 1})
_BERT = merge(_paper(512, 256, 30522), {
    "model.norm_eps": 1e-12,
    "optimizer": {"rate": 1e-4, "eps": 1e-6},
    "schedule": {"name": "linear", "warmup": 10_000},
    "budget.epochs": 40,
})  # fmt: skip
PRESETS = {
    "gpt": merge(_paper(512, 64, 40478), _shape(12, 768), {"model.norm_first": False, "budget.epochs": 100}),
    "gpt2": merge(_GPT2, _shape(12, 768)),
    "gpt2-medium": merge(_GPT2, _shape(24, 1024)),
    "gpt2-large": merge(_GPT2, _shape(36, 1280)),
    "gpt2-xl": merge(_GPT2, _shape(48, 1600)),
    "bert-base": merge(_BERT, _shape(12, 768)),
    "bert-large": merge(_BERT, _shape(24, 1024)),
    "elmo": {
        "model.width": 1024,
        "tokenizer.vocab_size": 100_000,
        "batch.tokens": 7680,
        "optimizer": {"rate": 1e-3, "clip": 10},
        "budget.epochs": 10,
        "checkpoint.every_seconds": 600,
    },
}
