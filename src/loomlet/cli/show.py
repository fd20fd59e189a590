"""Results, for people or as JSON."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from loomlet.messages import duration, inert

Result = dict[str, Any]
NAMES = {"bleu": "BLEU", "chrf": "chrF"}
CLASS = "precision", "recall", "f1", "examples"


def result(fields: Result, describe: Callable[[Result], Iterator[str]], as_json: bool) -> None:
    print(json.dumps(fields) if as_json else inert("\n".join(describe(fields))), flush=True)


def scores(fields: Result) -> Iterator[str]:
    """Any task's: its cases, the scores of each class, and then the figures on one line."""
    for title in "samples", "best", "worst":
        if title in fields:
            yield f"{title.capitalize()}:"
        for case in fields.get(title, []):
            yield from (f"  {key:<10} {_value(value)}" for key, value in case.items() if value is not None)
            yield ""
    if classes := fields.get("per_class"):
        width = max(map(len, classes))
        yield " " * width + "".join(f"{key:>11}" for key in CLASS)
        for name, row in classes.items():
            yield f"{name:<{width}}" + "".join(f"{_figure(key, row[key]):>11}" for key in CLASS)
        yield ""
    figures = {key: value for key, value in fields.items() if isinstance(value, int | float) and key != "examples"}
    line = "  ".join(f"{NAMES.get(key, key)} {_figure(key, value)}" for key, value in figures.items())
    count, unit = fields["examples"], "pair" if "bleu" in fields else "example"
    yield f"{line}  on {count:,} {unit}{'s' * (count != 1)}".lstrip()
    if baseline := fields.get("baseline"):
        yield "Always saying {label}: accuracy {accuracy:.2f}  macro_f1 {macro_f1:.2f}".format_map(baseline)
    if "signature" in fields:
        yield fields["signature"]


def _figure(key: str, value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.{3 if key in ('loss', 'bits_per_byte') else 2}f}"


def _value(value: Any) -> str:
    if isinstance(value, list):
        return " | ".join(map(_value, value))
    if isinstance(value, dict):  # a span
        return value["text"] + (f" ({value['label']})" if "label" in value else "")
    return f"{value:.3f}" if isinstance(value, float) else str(value).replace("\n", "\\n")


def summary(fields: Result) -> Iterator[str]:
    yield (
        f"Trained {fields['steps']:,} steps ({fields['epochs']:.1f} epochs) in {duration(fields['seconds'])}, "
        f"at {fields['tokens_per_second']:,.0f} tokens/s.{' On the validation data:' * bool(fields['valid'])}"
    )
    valid = fields["valid"]
    if "before" in fields:
        yield from (
            f"{title:<7} {next(scores(each))}" for title, each in (("Before:", fields["before"]), ("After:", valid))
        )
        return
    for task, its_scores in [("", valid)] if isinstance(valid.get("examples"), int) else valid.items():
        yield from [f"\n{task}:"] * bool(task)
        yield from scores(its_scores)


def facts(fields: Result) -> Iterator[str]:
    for name, value in fields.items():
        if name != "why":
            yield f"{name:<15} {value!s:<8} {fields['why'].get(name, '')}".rstrip()
