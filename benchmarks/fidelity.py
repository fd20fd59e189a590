"""Published checkpoints' scores on the default int8 path, and how far that path is from fp32.

    python benchmarks/fidelity.py DATA_FOLDER --translator DIR [--published]

Without --published, both precisions score the same data, or the same first part of it.
"""

import argparse
import gzip
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import read_lines

import loomlet

GPT2, NER = "openai-community/gpt2", "dslim/bert-base-NER"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
WIKITEXT, LAMBADA = "wikitext2_raw/wiki.test.raw.gz", "lambada/lambada_test.jsonl.gz"
LANGUAGE_MODELS = GPT2, "distilbert/distilgpt2", "openai-community/gpt2-medium", "openai-community/openai-gpt"
ENCODERS = (
    "google-bert/bert-base-uncased", "google-bert/bert-base-cased", "google-bert/bert-base-multilingual-cased",
    "distilbert/distilbert-base-uncased", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
)  # fmt: skip


def show(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def score(name: str, data: list[Path], key: str, precisions: list[str], **options: object) -> None:
    scores = [loomlet.evaluate(loomlet.load(name, precision=each), data, **options) for each in precisions]
    show(name, data[0].name, scores[0].get("tokens", scores[0]["examples"]), key, *(each[key] for each in scores))


def cosines(name: str, texts: list[str]) -> None:
    models = [loomlet.load(name, precision=precision) for precision in ("int8", "fp32")]
    for pooling in "mean", "first":
        ours, exact = (model.embed(texts, pooling=pooling, normalise=True) for model in models)
        found = np.sum(ours * exact, axis=1)
        show(name, len(texts), pooling, f"mean {found.mean():.5f}", f"worst {found.min():.5f}")


def compare(data: Path, translator: str, first_lines: Callable[[str, int], Path]) -> None:
    both = ["int8", "fp32"]
    for name in LANGUAGE_MODELS:
        score(name, [first_lines(WIKITEXT, 100)], "perplexity", both)
    score(GPT2, [first_lines(LAMBADA, 1000)], "accuracy", both, last_word=True)
    score(SST2, [data / "sst2/dev.tsv"], "accuracy", both)
    score(NER, [data / "conll2003/eng.testb.gz"], "f1", both)
    score(SQUAD, [data / "xquad/xquad.en.json.gz"], "f1", both)
    score("cross-encoder/ms-marco-MiniLM-L6-v2", [data / "stsb/dev.tsv"], "spearman", both)
    score(translator, [data / f"multi30k/test_2016_flickr.{side}.gz" for side in ("de", "en")], "bleu", both)
    sources = "multi30k/val.de.gz", "small_parallel_enja/dev.ja", "wikitext2_raw/wiki.valid.raw.gz"
    texts = [line for source in sources for line in first_lines(source, 30).read_text().splitlines() if line.strip()]
    for name in ENCODERS:
        cosines(name, texts + read_lines(data / "multi30k/val.en.gz")[:30])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--translator", required=True, help="a trained German to English model")
    parser.add_argument("--published", action="store_true", help="score the whole published sets, in int8")
    args = parser.parse_args()
    if args.published:
        score(GPT2, [args.data / WIKITEXT], "perplexity", ["int8"], stride=1024)
        score(GPT2, [args.data / LAMBADA], "accuracy", ["int8"], last_word=True)
        return score(SQUAD, [args.data / "squad1/dev-v1.1.json.gz"], "f1", ["int8"])

    with tempfile.TemporaryDirectory() as folder:

        def first_lines(name: str, count: int) -> Path:
            path, whole = Path(folder, Path(name).name.removesuffix(".gz")), (args.data / name).read_bytes()
            lines = (gzip.decompress(whole) if name.endswith(".gz") else whole).splitlines(keepends=True)
            path.write_bytes(b"".join(lines[:count]))
            return path

        compare(args.data, args.translator, first_lines)


if __name__ == "__main__":
    main()
