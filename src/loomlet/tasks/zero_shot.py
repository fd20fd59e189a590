"""The prompts by which GPT-2 does tasks that it was never trained for (Radford et al. 2019, section 3)."""

import re
from collections.abc import Sequence
from typing import Any

from loomlet.data.marks import SCRIPTS_WITHOUT_SPACES
from loomlet.data.patterns import Pattern

Settings = dict[str, Any]

SUMMARY: Settings = {"max_tokens": 100, "top_k": 2, "seed": 0}
ONE_LINE: Settings = {"temperature": 0, "stop": ["\n"]}
# With no passage to read, these show the model that a short answer is wanted.
QUESTIONS = [("What is the capital of Norway?", "Oslo"), ("Who painted the Mona Lisa?", "Leonardo da Vinci")]
OPEN_END = Pattern(r"""(?:^|\s|\p{Ps}|(?:^|\s)["'“‘\p{Sc}]|\w\w-)$""")
UNSPACED = Pattern(rf"[{SCRIPTS_WITHOUT_SPACES}\u3001-\u303f\uff00-\uffef]{{2}}")


def summary_prompt(article: str) -> str:
    return f"{article.rstrip()}\nTL;DR:"


def first_sentences(text: str, count: int) -> str:
    from loomlet.data.sentences import sentence_spans  # plain `generate` starts without its library

    return " ".join(text[start:end] for start, end in sentence_spans(text, "en")[:count])


def translation_prompt(text: str, examples: Sequence[tuple[str, str]]) -> str:
    lines = [f"{_line(source)} = {_line(target)}" for source, target in examples]
    return "\n".join([*lines, f"{_line(text)} ="])


def answer_prompt(question: str, context: str | None) -> str:
    before = [context.rstrip()] if context else [f"Q: {asked}\nA: {answer}" for asked, answer in QUESTIONS]
    return "\n".join([*before, f"Q: {_line(question)}", "A:"])


def spaced(prompt: str, choice: str) -> str:
    """A choice as it would follow the prompt: most words need a space before them, and so do .NET and 'this'."""
    joined = OPEN_END.search(prompt[-3:]) or re.match(r"(?!\.[A-Z]|'\w.*'$)[\s.,;:!?')]|$", choice)
    return choice if joined or UNSPACED.match(prompt[-1:] + choice) else f" {choice}"


def _line(text: str) -> str:
    return " ".join(text.split())
