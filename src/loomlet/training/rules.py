"""The rules of thumb that every task's automatic settings share."""

import math

import numpy as np

from loomlet.config.model import ModelConfig
from loomlet.config.schema import Settings
from loomlet.errors import LoomletError

ANY_WIDTH = math.lcm(*range(1, 33), 64, 128)  # stands for a width yet to be chosen: it suits any usual number of heads


def along(x: float, points: dict[float, float]) -> float:
    """Interpolate between the points, on a logarithmic axis."""
    return round(float(np.interp(math.log(x), np.log(list(points)), list(points.values()))), 3)


def allowed_width(width: int, fixed: ModelConfig) -> int:
    """The user's own, if there is one; or else `width`, rounded up to suit their number of heads."""
    return -(-width // fixed.heads) * fixed.heads if fixed.width == ANY_WIDTH else fixed.width


def head_count(width: int) -> int:
    most = max(1, width // (32 if width <= 256 else 64))
    return max(n for n in range(1, most + 1) if width % n == 0)


def step_settings(optimizer: str, width: int, steps: float, an_epoch: float) -> Settings:
    """The rate, decay and warm-up for a model that starts from nothing."""
    muon = optimizer == "muon"
    rate = along(steps, {1000: 0.01, 5000: 0.007, 100_000: 0.004}) * math.sqrt(128 / max(width, 128))
    # Weight decay makes the weights forget over 1 / (rate · decay) steps: a few epochs, or a part of the run.
    memory = max(100.0, min(2.5 * an_epoch, 0.4 * steps))
    return {
        "optimizer.rate": round(rate if muon else rate / 3, 5),
        "optimizer.weight_decay": round(1 / (rate * memory), 3) if optimizer in ("muon", "adamw") else 0,
        "schedule.warmup": int(min(100 if muon else 500, steps / 8)),
    }


def adapting_steps(steps: float, width: int, caution: float = 1) -> Settings:
    """The rate and warm-up for a model that is already trained. Long runs and wide models get lower rates."""
    rate = 1e-5 * along(max(steps, 1), {100: 8, 600: 6.25, 3000: 4.5, 30_000: 2.5}) * (768 / width) ** 1.5 * caution
    return {"optimizer.rate": float(f"{rate:.3g}"), "schedule.warmup": int(min(steps / 10, 1000))}


def check_shape_kept(asked: ModelConfig, own: ModelConfig, backbone: str | None) -> None:
    """Of a model that is adapted, only the dropout may change."""
    if changed := [key for key in asked.differences(own) if "dropout" not in key]:
        raise LoomletError(f"model.{changed[0]} comes with {backbone}, and cannot be changed. Leave it out.")
