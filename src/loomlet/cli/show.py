"""Results, for people or as JSON."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from loomlet.messages import duration, inert

Result = dict[str, Any]


def result(fields: Result, describe: Callable[[Result], Iterator[str]], as_json: bool) -> None:
    print(json.dumps(fields) if as_json else inert("\n".join(describe(fields))), flush=True)


def scores(fields: Result) -> Iterator[str]:
    for title in "samples", "best", "worst":
        if title in fields:
            yield f"{title.capitalize()}:"
        for case in fields.get(title, []):
            yield from (f"  {key:<10} {case[key]}" for key in ("input", "reference", "output"))
            yield ""
    loss = "" if fields["loss"] is None else f"  loss {fields['loss']:.3f}"
    yield f"BLEU {fields['bleu']:.2f}  chrF {fields['chrf']:.2f}{loss}  on {fields['examples']:,} pairs"
    yield fields["signature"]


def summary(fields: Result) -> Iterator[str]:
    yield (
        f"Trained {fields['steps']:,} steps ({fields['epochs']:.1f} epochs) in {duration(fields['seconds'])}, "
        f"at {fields['tokens_per_second']:,.0f} tokens/s. On the validation data:"
    )
    yield from scores(fields["valid"])


def facts(fields: Result) -> Iterator[str]:
    for name, value in fields.items():
        if name != "why":
            yield f"{name:<15} {value!s:<8} {fields['why'].get(name, '')}".rstrip()
