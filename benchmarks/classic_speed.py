"""Training speed of the `classic` Multi30k recipe: Loomlet against the same recipe in plain PyTorch.

    python benchmarks/classic_speed.py MULTI30K_FOLDER [--steps N] [--rounds N]

Both sides count real target tokens, the end token included, over the training steps alone.
"""

import statistics
from functools import partial

from harness import alternate, argument_parser, time_loomlet
from plain_classic import time_training

RECIPE_STEPS = 18_140  # 20 epochs of 907 steps


def main() -> None:
    args = argument_parser(__doc__, steps=200).parse_args()
    loomlet = partial(time_loomlet, "multi30k-classic", args.data, steps=args.steps, threads=args.threads)
    plain = partial(time_training, args.data, args.steps, args.threads)
    speeds = alternate(loomlet, plain, "plain PyTorch", args.rounds)
    step_seconds = statistics.median(speed.tokens_per_step / speed.tokens_per_second for speed in speeds)
    print(f"plain PyTorch, projected to {RECIPE_STEPS:,} steps: {RECIPE_STEPS * step_seconds / 60:.1f} min")


if __name__ == "__main__":
    main()
