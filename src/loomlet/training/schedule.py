"""Learning rates. Warm-up counts steps; decay follows the share of the budget spent, so under a budget
in minutes it follows the wall clock."""

import math

from loomlet.config.recipe import ScheduleConfig


def learning_rate(config: ScheduleConfig, peak: float, step: int, progress: float, warm_at: float) -> float:
    """The rate of update `step`, from 1. `warm_at` is the progress at which warm-up ended."""
    if step <= config.warmup:
        return peak * step / config.warmup
    left = (1 - progress) / (1 - warm_at)
    match config.name:
        case "inverse_sqrt":
            return peak * math.sqrt(max(config.warmup, 1) / step)
        case "linear":
            return peak * left
        case "cosine":
            return peak * (1 - math.cos(math.pi * left)) / 2
        case "trapezoid":
            return peak * min(1.0, left / config.decay)
