"""Translation quality on Multi30k for a given time, with each command's wall time and peak memory.

    python benchmarks/quality.py DATA_FOLDER WORK_FOLDER RUN... [--test]

Tune on the validation score. `--test` adds that of test_2016_flickr; a run already in WORK_FOLDER is reused.
"""

import argparse
from pathlib import Path

from harness import evaluated, multi30k_folder, trained

RUNS = {  # the subfolder of the data, the languages, and what follows `loomlet train`
    "1": ("", "de", "en", ["translate", "--minutes", "1"]),
    "5": ("", "de", "en", ["translate", "--minutes", "5"]),
    "30": ("", "de", "en", ["translate", "--minutes", "30"]),
    "lstm": ("", "de", "en", ["translate", "--preset", "lstm", "--minutes", "1"]),
    "gru": ("", "de", "en", ["translate", "--preset", "gru", "--minutes", "1"]),
    "classic": ("", "de", "en", ["multi30k-classic"]),
    "en-de": ("tok", "en", "de", ["translate", "--minutes", "45"]),
}


def files(data: Path, run: str, split: str) -> list[Path]:
    subfolder, *languages, _ = RUNS[run]
    return [next((data / subfolder).glob(f"{split}.*{language}.gz")) for language in languages]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=multi30k_folder)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="+", choices=RUNS)
    parser.add_argument("--test", action="store_true")
    args = parser.parse_args()
    for run in args.runs:
        model, valid = args.work / run, [word for path in files(args.data, run, "val") for word in ("--valid", path)]
        result = trained([*RUNS[run][3], *files(args.data, run, "train"), *valid], model)
        scores = "validation BLEU {bleu:.2f} on {examples:,} pairs".format_map(result.summary["valid"])
        print(f"{run}: {result}, {scores}", flush=True)
        if args.test:
            tokenize = ["--bleu-tokenize", "none" if RUNS[run][0] == "tok" else "13a"]
            test = evaluated(model, [*files(args.data, run, "test_2016_flickr"), *tokenize])
            print(f"  test BLEU {test['bleu']:.2f}", flush=True)


if __name__ == "__main__":
    main()
