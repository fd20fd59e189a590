"""Fine-tuning on public data sets: each run's score, wall time, peak memory and commands.

    python benchmarks/tuning_quality.py DATA_FOLDER WORK_FOLDER RUN... [--test] [--options "--seed 1"]

Tune on the validation score, which comes from held-out training data. `--test` adds the score on the published
set. A run already in WORK_FOLDER is reused.
"""

import argparse
import shlex
from pathlib import Path

from harness import evaluated, trained

BERT, MEDIUM = "--from google-bert/bert-base-uncased", "--from openai-community/gpt2-medium"
STORIES = "'storycloze/cloze_test_{0}__spring2016 - cloze_test_ALL_{0}.csv.gz'"
RUNS = {  # what follows `loomlet train`, what follows `loomlet evaluate MODEL`, and the score
    "mrpc": (f"classify mrpc/train.tsv.gz {BERT}", "mrpc/dev.tsv", "accuracy"),
    "rte": (f"classify rte/train.tsv.gz {BERT}", "rte/dev.tsv", "accuracy"),
    "stsb": (f"similarity stsb/train.tsv.gz {BERT}", "stsb/dev.tsv", "spearman"),
    "cola": (f"classify cola/train.tsv.gz --label 2 {BERT}", "cola/dev.tsv", "matthews"),
    "sst2": (f"classify sst2/train.tsv.gz {BERT} --minutes 15", "sst2/dev.tsv", "accuracy"),
    "conll": ("tag conll2003/eng.train.gz --from google-bert/bert-base-cased", "conll2003/eng.testb.gz", "f1"),
    "squad": ("answer squad1/train-subset-v1.1.json.gz --minutes 15", "squad1/dev-v1.1.json.gz", "f1"),
    "wikiqa": (f"rank wikiqa/WikiQA-train.txt.gz {BERT}", "wikiqa/WikiQA-test-filtered.tsv.gz", "map"),
    "stories": (
        f"choose {STORIES.format('val')} --from openai-community/openai-gpt", STORIES.format("test"), "accuracy"
    ),
    "banking": ("classify banking77/train.csv.gz --minutes 5", "banking77/test.csv", "accuracy"),
    "medium-lm": (f"lm tinyshakespeare/input.txt.gz {MEDIUM} --minutes 2", None, "perplexity"),
    "medium-classify": (f"classify mrpc/train.tsv.gz {MEDIUM} --minutes 2", None, "accuracy"),
}  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="+", choices=RUNS)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--options", default="", help="more options for `train`")
    args = parser.parse_args()
    for run in args.runs:
        (train, test, key), model = RUNS[run], args.work.resolve() / run
        result = trained(shlex.split(f"{train} {args.options}"), model, args.data)
        print(f"loomlet train {train} {args.options}")
        print(f"  {result}, validation {key} {result.summary['valid'][key]:.2f}", flush=True)
        if args.test and test:
            print(f"  {test}: {key} {evaluated(model, shlex.split(test), args.data)[key]:.2f}", flush=True)


if __name__ == "__main__":
    main()
