"""Starting a classifier from a logistic regression on a sentence model's vectors (Kumar et al. 2022).

Such vectors already separate most classes. A random head would spend its first epoch undoing that.
"""

import warnings

import numpy as np
import torch

from loomlet.runtime.reading import read
from loomlet.tasks.classify import class_weights
from loomlet.tasks.head import Head
from loomlet.tasks.lessons import Lesson


@torch.no_grad()
def fit_head(head: Head, lessons: list[Lesson], most_tokens: float) -> int:
    """Gives the number of tokens that it read: none, for any other kind of head."""
    if (head.config.kind, head.config.reader) != ("classify", "mean") or head.bundle.config.words:
        return 0
    from sklearn.linear_model import LogisticRegression

    seen, turns = [0] * head.config.outputs, []
    for lesson in lessons:
        turns.append(seen[lesson.gold])
        seen[lesson.gold] += 1
    ordered = [lessons[i] for i in np.argsort(turns, kind="stable")]  # each class in turn
    affordable = int(np.cumsum([lesson.tokens for lesson in ordered]).searchsorted(most_tokens, "right"))
    if not all(seen) or affordable < len(seen):
        return 0
    ordered = ordered[:affordable]
    readings = [lesson.options[0][0] for lesson in ordered]
    vectors = np.stack(read(head.bundle.network, readings, None, lambda _, states: states.mean(0)))
    mean = vectors.mean(0)
    size = np.linalg.norm(vectors - mean, axis=1).mean() + 1e-6
    with warnings.catch_warnings(action="ignore"):  # it need not converge
        gold = [lesson.gold for lesson in ordered]
        fit = LogisticRegression(C=10, max_iter=40, class_weight=class_weights(gold)).fit((vectors - mean) / size, gold)
    weight, bias = fit.coef_ / size, fit.intercept_ - fit.coef_ @ mean / size
    if len(weight) == 1:
        weight, bias = np.concatenate([-weight, weight]) / 2, np.concatenate([-bias, bias]) / 2
    layer = dict(head.bundle.network.heads[head.name].named_parameters())
    layer["out.weight"].copy_(torch.from_numpy(weight))
    layer["out.bias"].copy_(torch.from_numpy(bias))
    return sum(lesson.tokens for lesson in ordered)
