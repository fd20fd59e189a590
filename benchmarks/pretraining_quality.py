"""What pre-training on a CPU is worth.

    python benchmarks/pretraining_quality.py DATA_FOLDER WORK_FOLDER words|transfer|memory [--minutes N]

words:    ELMo against word2vec, both from WikiText-2, under a CoNLL-2003 tagger; and on two senses of a word.
transfer: 2,000 rows of Banking77, from a GPT and a BERT that have read all its unlabelled training text, and from
          random weights of the same shape. Three seeds.
memory:   the peak memory of `train lm` on 100 MB and on 1 GB of text, made by shuffling WikiText-2's lines.

A run already in WORK_FOLDER is reused.
"""

import argparse
import csv
import gzip
import random
import statistics
from itertools import combinations
from pathlib import Path

import numpy as np
from harness import evaluated, read_lines, trained

import loomlet

SENSES = {
    "river": ["They walked along the north bank of the river .", "The town lies on the east bank of the stream ."],
    "money": ["The bank raised its interest rates last year .", "A bank agreed to lend the company the money ."],
}


def words(data: Path, work: Path, _minutes: float) -> None:
    text = data / "wikitext2/wiki.train.tokens.gz"
    tagging = ["tag", data / "conll2003/eng.train.gz", "--valid", data / "conll2003/eng.testa.gz"]
    for task, budget in ("word2vec", ["--epochs", "24"]), ("elmo", ["--epochs", "3", "--set", "model.width=128"]):
        print(f"{task}: {trained([task, text, *budget], work / task)}")
        tagger = trained([*tagging, "--from", work / task], work / f"{task}-tag")
        f1 = evaluated(work / f"{task}-tag", [data / "conll2003/eng.testb.gz"])["f1"]
        print(f"  tagger: {tagger}, validation F1 {tagger.summary['valid']['f1']:.2f}, test F1 {f1:.2f}")
        model, uses, cosines = loomlet.load(work / task), [], {True: [], False: []}
        for sense, sentences in SENSES.items():
            uses += [(sense, vectors[found.index("bank")]) for found, vectors in map(model.embed_words, sentences)]
        for (one, a), (other, b) in combinations(uses, 2):
            cosines[one == other].append(a @ b / np.linalg.norm(a) / np.linalg.norm(b))
        print(f"  'bank': cosine {np.mean(cosines[True]):.2f} within a sense, {np.mean(cosines[False]):.2f} across")


def transfer(data: Path, work: Path, minutes: float) -> None:
    with gzip.open(text := data / "banking77/train.csv.gz", "rt", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with (few := work / "few.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *random.Random(0).sample(rows, 2000)])
    for task in "lm", "masked-lm":
        print(f"{task}: {trained([task, text, '--minutes', str(minutes)], work / task)}")
        recipe = [work / task / "recipe.yaml", "--steps", "1", "--set", "optimizer.rate=1e-12"]
        trained(recipe, work / f"{task}-random")
        for start in task, f"{task}-random":
            scores = []
            for seed in "012":
                trained(["classify", few, "--from", work / start, "--seed", seed], model := work / f"{start}-{seed}")
                scores.append(evaluated(model, [data / "banking77/test.csv"])["accuracy"])
            print(f"  from {start}: {statistics.mean(scores):.1f} ({min(scores):.1f}–{max(scores):.1f})", flush=True)


def memory(data: Path, work: Path, minutes: float) -> None:
    lines, rng = list(filter(None, read_lines(data / "wikitext2/wiki.train.tokens.gz"))), random.Random(0)
    shape = "model.layers=4", "model.width=256", "tokenizer.vocab_size=8192"
    for megabytes in 100, 1000:
        with (path := work / "corpus.txt").open("w", encoding="utf-8") as file:
            while file.tell() < megabytes * 1e6:
                file.write("\n".join(rng.sample(lines, 100)) + "\n")
        command = ["lm", path, "--steps", "50", *(word for setting in shape for word in ("--set", setting))]
        print(f"{megabytes} MB: {trained(command, work / f'memory-{megabytes}')}", flush=True)
        path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("run", choices=(runs := {run.__name__: run for run in (words, transfer, memory)}))
    parser.add_argument(
        "--minutes", type=float, default=2, help="of each pre-training for `transfer`; default: %(default)s"
    )
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    runs[args.run](args.data, args.work.resolve(), args.minutes)


if __name__ == "__main__":
    main()
