"""The rows of the table: the work that each one times, on which texts, and against whom."""

import csv
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from harness import read_lines
from tokenizers import Tokenizer

THREADS = 2  # for every contender
BEAM, TOP_K = 4, 40


@dataclass(frozen=True)
class Job:
    """What every contender in a row must do with the texts."""

    task: Literal["translate", "generate", "predict", "help"]
    model: Literal["small", "base", "gpt2", "bert"]
    tokens: int | None = None  # write exactly this many
    sample: bool = False  # from the top k, at temperature 1; or else greedily
    singly: bool = False  # one call for each text; or else one for them all


@dataclass(frozen=True)
class Row:
    title: str
    job: Job
    read: Callable[[Path, Tokenizer], list[str]]  # from the data folder
    peers: tuple[str, ...]
    target: str
    unit: Literal["texts/s", "tokens/s", "input tokens/s", "ms"]
    trial: int  # texts that tuning times
    part: int | None = None  # texts to time, where all of them would take long
    memory: bool = False  # also measure Loomlet's peak
    ours: str = "loomlet"


def multi30k(data: Path, _: Tokenizer, count: int | None = None) -> list[str]:
    return read_lines(data / "multi30k/test_2016_flickr.de.gz")[:count]


def sst2(data: Path, _: Tokenizer, count: int | None = None) -> list[str]:
    with (data / "sst2/dev.tsv").open(encoding="utf-8") as file:
        return [row["sentence"].strip() for row in csv.DictReader(file, dialect="excel-tab")][:count]


def prompts(data: Path, tokenizer: Tokenizer, count: int) -> list[str]:
    """The first 32 tokens of passages from novels."""
    passages = (json.loads(line)["text"] for line in read_lines(data / "lambada/lambada_test.jsonl.gz"))
    return _cut(passages, tokenizer, 32, count)


def articles(data: Path, tokenizer: Tokenizer, tokens: int, count: int) -> list[str]:
    """Stretches of Wikipedia."""
    words = " ".join(read_lines(data / "wikitext2_raw/wiki.test.raw.gz")).split()
    stretches = (" ".join(words[start : start + tokens]) for start in range(0, len(words), 10 * tokens))
    return _cut(stretches, tokenizer, tokens, count)


def _cut(texts: Iterable[str], tokenizer: Tokenizer, tokens: int, count: int) -> list[str]:
    """Openings of exactly `tokens` tokens, markers included, so that no contender pads them."""
    kept = tokens - tokenizer.num_special_tokens_to_add(is_pair=False)
    openings = (text[: tokenizer.encode(text, add_special_tokens=False).offsets[:kept][-1][1]] for text in texts)
    return list(islice((text for text in openings if len(tokenizer.encode(text)) == tokens), count))


TRANSLATORS = ("ctranslate2",)
GENERATORS = ("ctranslate2", "llama_cpp")
CLASSIFIERS = ("ctranslate2", "onnxruntime", "openvino")
SCRIPT = ("transformers",)

# fmt: off
ROWS = {
    "translate": Row(
        "Translate, beam 4, the trained model", Job("translate", "small"),
        multi30k, TRANSLATORS, "2×", "texts/s", trial=1000, memory=True),
    "translate-base": Row(
        "Translate, beam 4, `base`, 15 steps", Job("translate", "base", tokens=15),
        multi30k, TRANSLATORS, "2×", "texts/s", trial=128, part=256, memory=True),
    "sentence": Row(
        "Translate one sentence, the trained model", Job("translate", "small", singly=True),
        partial(multi30k, count=100), TRANSLATORS, "1.5×", "ms", trial=50),
    "sentence-base": Row(
        "Translate one sentence, `base`, 15 steps", Job("translate", "base", tokens=15, singly=True),
        partial(multi30k, count=16), TRANSLATORS, "2.5×", "ms", trial=4),
    "streams": Row(
        "GPT-2, 16 streams, greedy, 64 new tokens", Job("generate", "gpt2", tokens=64),
        partial(prompts, count=16), GENERATORS, "3×", "tokens/s", trial=16, memory=True),
    "sampling": Row(
        "GPT-2, one stream, top-k 40, 128 new tokens", Job("generate", "gpt2", tokens=128, sample=True, singly=True),
        partial(prompts, count=12), GENERATORS, "1.3×", "tokens/s", trial=1, part=3),
    "greedy": Row(
        "GPT-2, one stream, greedy, 128 new tokens", Job("generate", "gpt2", tokens=128, singly=True),
        partial(prompts, count=12), GENERATORS, "1.6×", "tokens/s", trial=1, part=3, memory=True),
    "prompt": Row(
        "GPT-2, reading a 512-token prompt", Job("generate", "gpt2", tokens=1, singly=True),
        partial(articles, tokens=512, count=3), GENERATORS, "2×", "input tokens/s", trial=1, memory=True),
    "classify": Row(
        "BERT-base, SST-2 dev", Job("predict", "bert"),
        sst2, CLASSIFIERS, "1.8×", "input tokens/s", trial=128, part=256, memory=True),
    "classify-long": Row(
        "BERT-base, 400-token texts", Job("predict", "bert"),
        partial(articles, tokens=400, count=12), CLASSIFIERS, "1.8×", "input tokens/s", trial=8, memory=True),
    "classify-one": Row(
        "BERT-base, one sentence", Job("predict", "bert", singly=True),
        partial(sst2, count=40), CLASSIFIERS, "1.2×", "ms", trial=20),
    "start-predict": Row(
        "`predict`, start to exit", Job("predict", "bert"),
        partial(sst2, count=1), SCRIPT, "2×", "ms", trial=1, ours="command"),
    "start-generate": Row(
        "`generate`, start to exit, one token", Job("generate", "gpt2", tokens=1),
        partial(prompts, count=1), SCRIPT, "2×", "ms", trial=1, ours="command"),
    "help": Row(
        "`--help`", Job("help", "small"),
        lambda *_: ["--help"], (), "under 300 ms", "ms", trial=1, ours="command"),
}
# fmt: on
