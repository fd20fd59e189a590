"""Fitting a head's confidence to how often it is right."""

import math

import torch

from .choices import Choices


def temperature(choices: list[Choices]) -> float:
    """The divisor of the logits that fits these outcomes best (Guo et al. 2017).

    As in Platt's scaling, a little of each target is spread over the other classes, or a small set with no
    mistake would call for certainty.
    """
    from scipy.optimize import minimize_scalar

    doubt = 1 / (2 + sum(len(each.gold) for each in choices))

    def loss(log_temperature: float) -> float:
        total = 0.0
        for logits, gold, _ in choices:
            scores = (logits.double() / math.exp(log_temperature)).log_softmax(1)
            spread = scores.where(scores.isfinite(), torch.nan).nanmean(1)
            total -= float(((1 - doubt) * scores[range(len(gold)), gold] + doubt * spread).sum())
        return total

    return round(math.exp(minimize_scalar(loss, bounds=(-1.4, 2.3), method="bounded", options={"xatol": 1e-3}).x), 3)
