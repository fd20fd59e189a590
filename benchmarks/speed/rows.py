"""The rows of the table: the work that each one times, on which texts, and against whom."""

from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from job import Job
from texts import english_news, german_articles, japanese, multi30k, news, prompts, sst2, wikipedia
from tokenizers import Tokenizer


@dataclass(frozen=True)
class Row:
    title: str
    job: Job
    peers: tuple[str, ...]
    unit: Literal["texts/s", "tokens/s", "input tokens/s", "trained tokens/s", "ms"]
    read: Callable[[Path, Tokenizer], list[str]] | None = None
    count: int = 1  # texts to time
    trial: int = 1  # texts that tuning times
    like: str | None = None  # the row whose tuned settings its peers take
    memory: bool = False  # also measure Loomlet's peak


TRANSLATORS = ("ctranslate2",)
GENERATORS = ("ctranslate2", "llama_cpp")
ENCODERS = ("ctranslate2", "onnxruntime", "openvino")
LIMITABLE = ("ctranslate2", "openvino")  # the others cannot be held to AVX2 as they run

SMALL, BASE = Job("translate", "small"), Job("translate", "base", tokens=15)
STREAMS, STREAM = Job("generate", "gpt2", tokens=64), Job("generate", "gpt2", tokens=128, singly=True)
BERT, MINI = Job("predict", "bert"), Job("embed", "minilm")


def _training(title: str, model: str, shape: tuple[int, int, int, int], peer: str, steps: int, **how: int) -> Row:
    return Row(title, Job("train", model, shape=shape, steps=steps, **how), (peer,), "trained tokens/s")


# fmt: off
ROWS = {
    "translate": Row("Translate captions", SMALL, TRANSLATORS, "texts/s", multi30k, 1000, 500, memory=True),
    "news": Row("News sentences", SMALL, TRANSLATORS, "texts/s", news, 1000, 200),
    "articles": Row(
        "Whole articles", replace(SMALL, split=True), TRANSLATORS, "texts/s", german_articles, 30, like="news"),
    "japanese": Row(
        "Japanese", Job("translate", "japanese"), TRANSLATORS, "texts/s", japanese, 1000, like="translate"),
    "3-heads": Row(
        "Width 192, 3 heads, 30 steps", Job("translate", "3-heads", tokens=30), TRANSLATORS, "texts/s", news, 256, 64),
    "12-heads": Row(
        "Width 192, 12 heads, 30 steps", Job("translate", "12-heads", tokens=30), TRANSLATORS, "texts/s", news, 256,
        like="3-heads"),
    "translate-base": Row("`base`, 15 steps", BASE, TRANSLATORS, "texts/s", multi30k, 256, 64, memory=True),
    "translate-thread": Row(
        "Captions, one thread", replace(SMALL, threads=1), TRANSLATORS, "texts/s", multi30k, 1000, 200),
    "translate-avx2": Row("Captions, AVX2", replace(SMALL, avx2=True), TRANSLATORS, "texts/s", multi30k, 1000, 300),
    "sentence": Row("One caption", replace(SMALL, singly=True), TRANSLATORS, "ms", multi30k, 100, 50),
    "sentence-base": Row(
        "One caption, `base`, 15 steps", replace(BASE, singly=True), TRANSLATORS, "ms", multi30k, 16, 4),
    "translate-http": Row(
        "News over HTTP", replace(SMALL, via="http"), TRANSLATORS, "texts/s", news, 1000, 160),
    "translate-file": Row(
        "`translate`, 3,003 news sentences", replace(SMALL, via="command"), TRANSLATORS, "texts/s", news, 3003,
        like="news"),
    "translate-start": Row(
        "`translate`, one caption", replace(SMALL, singly=True, via="command"), TRANSLATORS, "ms", multi30k, 20,
        like="sentence"),

    "streams": Row("GPT-2, 16 greedy streams", STREAMS, GENERATORS, "tokens/s", prompts, 16, 16, memory=True),
    "streams-avx2": Row("16 streams, AVX2", replace(STREAMS, avx2=True), TRANSLATORS, "tokens/s", prompts, 16, 16),
    "streams-http": Row(
        "16 streams over HTTP", replace(STREAMS, via="http"), GENERATORS, "tokens/s", prompts, 32, like="streams"),
    "sampling": Row("One stream, sampling", replace(STREAM, sample=True), GENERATORS, "tokens/s", prompts, 3),
    "greedy": Row("One stream, greedy", STREAM, GENERATORS, "tokens/s", prompts, 3, like="sampling", memory=True),
    "prompt": Row(
        "Reading a 512-token prompt", replace(STREAM, tokens=1), GENERATORS, "input tokens/s",
        partial(wikipedia, tokens=512), 3, memory=True),
    "generate-start": Row(
        "`generate`, 128 tokens", replace(STREAM, sample=True, via="command"), (*GENERATORS, "transformers"), "ms",
        prompts, like="sampling"),

    "classify": Row("BERT-base, SST-2", BERT, ENCODERS, "input tokens/s", sst2, 256, 96, memory=True),
    "classify-long": Row(
        "400-token texts", BERT, ENCODERS, "input tokens/s", partial(wikipedia, tokens=400), 12, 4, memory=True),
    "classify-avx2": Row("SST-2, AVX2", replace(BERT, avx2=True), LIMITABLE, "input tokens/s", sst2, 128, 48),
    "classify-one": Row("One sentence", replace(BERT, singly=True), ENCODERS, "ms", sst2, 40, 20),
    "classify-http": Row(
        "News over HTTP", replace(BERT, via="http"), ENCODERS, "texts/s", english_news, 256, 96),
    "predict-start": Row(
        "`predict`, one sentence", replace(BERT, singly=True, via="command"), (*ENCODERS, "transformers"), "ms", sst2,
        4, like="classify-one"),

    "embed": Row("MiniLM-L6, embedding news", MINI, ENCODERS, "input tokens/s", english_news, 1000, 300),
    "embed-http": Row(
        "The same over HTTP", replace(MINI, via="http"), ENCODERS, "texts/s", english_news, 1000, 320),
    "embed-file": Row(
        "`embed`, 3,003 sentences", replace(MINI, via="command"), ENCODERS, "texts/s", english_news, 3003,
        like="embed"),

    "lm": _training("Train `lm`: 6 blocks, width 384, 256 positions", "lm", (6, 384, 6, 256), "pytorch", 4),
    "lm-long": _training("4 blocks, width 192, 3 heads, 1,024 positions", "lm", (4, 192, 3, 1024), "pytorch", 8),
    "lm-heads": _training("The same with 12 heads and 256 positions", "lm", (4, 192, 12, 256), "pytorch", 8),
    "lm-avx2": _training("With 3 heads, one thread, AVX2", "lm", (4, 192, 3, 256), "pytorch", 2, threads=1, avx2=True),
    "masked-lm": _training("`masked-lm`: 6 blocks, width 384", "masked-lm", (6, 384, 6, 256), "transformers", 4),
    "elmo": _training("`elmo`, width 256", "elmo", (2, 256, 1, 25), "pytorch", 6),
    "lstm": _training("An `lstm` translator, width 256", "lstm", (1, 256, 1, 15), "pytorch", 8),
    "fine-tune": _training("`classify` from BERT-base, MRPC", "classify", (0, 0, 0, 0), "transformers", 4),
}
# fmt: on
