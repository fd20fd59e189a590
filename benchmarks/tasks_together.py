"""MT-DNN: five tasks on one encoder, against each task alone, with the same settings and epochs.

    python benchmarks/tasks_together.py DATA_FOLDER WORK_FOLDER [--from MODEL] [--epochs N] [--seeds N]

A run already in WORK_FOLDER is reused.
"""

import argparse
import json
import statistics
from pathlib import Path

from harness import evaluated, positive, trained

TASKS = {  # the kind, the training file, the scored file and the score
    "rte": ("classify", "rte/train.tsv.gz", "rte/dev.tsv", "accuracy"),
    "mrpc": ("classify", "mrpc/train.tsv.gz", "mrpc/dev.tsv", "accuracy"),
    "stsb": ("similarity", "stsb/train.tsv.gz", "stsb/dev.tsv", "spearman"),
    "sick": ("classify", "sick/SICK_train.txt.gz", "sick/SICK_trial.txt", "accuracy"),
    "wikiqa": ("rank", "wikiqa/WikiQA-train.txt.gz", "wikiqa/WikiQA-test-filtered.tsv.gz", "map"),
}


def scores(names: list[str], seed: int, args: argparse.Namespace) -> dict[str, float]:
    model, data = args.work.resolve() / f"{'-'.join(names)}-{seed}", args.data.resolve()
    tasks = {name: {"task": TASKS[name][0], "data": str(data / TASKS[name][1])} for name in names}
    tasks.get("sick", {})["label"] = "entailment_judgment"
    recipe = {"from": args.backbone, "pair_head": "san", "seed": seed, "budget": {"epochs": args.epochs}}
    model.with_suffix(".yaml").write_text(json.dumps(recipe | {"tasks": tasks}))
    print(f"{model.name}: {trained([model.with_suffix('.yaml')], model)}", flush=True)
    return {name: evaluated(model, [data / TASKS[name][2], "--task", name])[TASKS[name][3]] for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--from", dest="backbone", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--epochs", type=positive, default=3)
    parser.add_argument("--seeds", type=positive, default=3)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    together = [scores(list(TASKS), seed, args) for seed in range(args.seeds)]
    alone = [{name: scores([name], seed, args)[name] for name in TASKS} for seed in range(args.seeds)]
    print(f"| | {' | '.join(TASKS)} | Mean |")
    for title, runs in ("Alone", alone), ("Together", together):
        columns = [[run[name] for run in runs] for name in TASKS] + [[statistics.mean(run.values()) for run in runs]]
        print(f"| {title} |", *(f"{statistics.mean(x):.1f} ({min(x):.1f}–{max(x):.1f}) |" for x in columns))


if __name__ == "__main__":
    main()
