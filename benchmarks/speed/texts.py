"""The rows' inputs. Each function takes the data folder and the model's tokenizer."""

import csv
import html
import json
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from harness import read_lines
from tokenizers import Tokenizer


def multi30k(data: Path, _: Tokenizer) -> list[str]:
    return read_lines(data / "multi30k/test_2016_flickr.de.gz")


def news(data: Path, _: Tokenizer, file: str = "ref.de") -> list[str]:
    lines = read_lines(data / f"newstest2014/newstest2014-deen-{file}.sgm.gz")
    return [html.unescape(found[1]) for line in lines if (found := re.fullmatch(r"<seg[^>]*>(.*)</seg>", line))]


def english_news(data: Path, tokenizer: Tokenizer) -> list[str]:
    return news(data, tokenizer, "src.en")


def german_articles(data: Path, _: Tokenizer) -> list[str]:
    return [text for _, text in csv.reader(read_lines(data / "gnad10k/test.csv.gz"), delimiter=";", quotechar="'")]


def japanese(data: Path, _: Tokenizer) -> list[str]:
    files = (data / f"small_parallel_enja/{name}.ja" for name in ("test", "dev"))
    return [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]


def sst2(data: Path, _: Tokenizer) -> list[str]:
    with (data / "sst2/dev.tsv").open(encoding="utf-8") as file:
        return [row["sentence"].strip() for row in csv.DictReader(file, dialect="excel-tab")]


def prompts(data: Path, tokenizer: Tokenizer) -> list[str]:
    """The first 32 tokens of passages from novels."""
    passages = (json.loads(line)["text"] for line in read_lines(data / "lambada/lambada_test.jsonl.gz"))
    return _cut(passages, tokenizer, 32)


def wikipedia(data: Path, tokenizer: Tokenizer, tokens: int) -> list[str]:
    words = " ".join(read_lines(data / "wikitext2_raw/wiki.test.raw.gz")).split()
    stretches = (" ".join(words[start : start + tokens]) for start in range(0, len(words), 10 * tokens))
    return _cut(stretches, tokenizer, tokens)


def _cut(texts: Iterable[str], tokenizer: Tokenizer, tokens: int) -> list[str]:
    """Openings of exactly `tokens` tokens, markers included, so that no contender pads them."""
    kept = tokens - tokenizer.num_special_tokens_to_add(is_pair=False)
    openings = (text[: tokenizer.encode(text, add_special_tokens=False).offsets[:kept][-1][1]] for text in texts)
    return list(islice((text for text in openings if len(tokenizer.encode(text)) == tokens), 32))
