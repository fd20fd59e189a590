"""The `generate` command."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from click import Argument, IntRange, Option, command

from loomlet.errors import LoomletError
from loomlet.messages import log

from .options import HARDWARE, JSON, MODEL, PATH, repeated


@command(params=[
    MODEL,
    Argument(["prompt"], required=False, help="The text to continue. By default, standard input."),
    Option(["--max-tokens"], type=int, help="By default 128, or what the context has room for."),
    Option(["--min-tokens"], type=int, help="The text may not end sooner."),
    Option(["--temperature"], type=float, help="0 is greedy. By default 1."),
    Option(["--top-k"], type=int, help="Sample among this many; 0 is all. By default 40."),
    Option(["--top-p"], type=float, help="Sample among the fewest that hold this much probability."),
    Option(["--repetition-penalty"], type=float, help="Above 1, tokens already used become rarer."),
    Option(["--seed"], type=int, help="The same seed gives the same text."),
    repeated("--stop", help="End before this string. May be repeated."),
    Option(["--samples"], type=IntRange(1), help="Continuations for each prompt."),
    Option(["--lines"], is_flag=True, help="Each line of standard input is a prompt."),
    Option(["--summarise"], is_flag=True, help="Summarise the prompt."),
    Option(["--translate-like"], type=PATH, help="Translate the prompt as this table's pairs do."),
    Option(["--answer"], is_flag=True, help="Answer the prompt, which is a question."),
    Option(["--context"], type=PATH, help="A text file for --answer to read first."),
    repeated("--choice", help="Pick the likeliest of these to follow. Repeat it."),
    JSON, *HARDWARE,
])  # fmt: skip
def generate(
    model: str, prompt: str | None, samples: int | None, lines: bool, summarise: bool, translate_like: Path | None,
    answer: bool, context: Path | None, choice: Sequence[str] | None, json: bool, device: str | None,
    precision: str | None, threads: int | None, **sampling: Any,
) -> None:  # fmt: skip
    """Continue a prompt, or summarise, translate, answer or choose with no training."""
    from loomlet.api.loading import load
    from loomlet.config.schema import given
    from loomlet.data.parallel import Columns, read_pairs
    from loomlet.data.text import read_text, stream_lines

    from .outputs import json_lines, text_writer
    from .streams import arriving_lines

    options, answer = given(sampling), answer or bool(context)
    if (modes := sum(map(bool, [samples, summarise, translate_like, answer, choice]))) > 1:
        raise LoomletError("Give only one of --samples, --summarise, --translate-like, --answer and --choice.")
    if lines and prompt is not None:
        raise LoomletError("--lines reads its prompts from standard input. Leave out the prompt, or --lines.")
    if choice and options:
        raise LoomletError(f"--choice generates nothing, so it takes no --{next(iter(options)).replace('_', '-')}.")
    examples, passage = translate_like and list(read_pairs([translate_like], Columns())), context and read_text(context)
    if isinstance(passage, str) and not passage.strip():
        raise LoomletError(f"{context} holds no text to answer from.")
    if prompt and Path(prompt).is_file():
        log.warning("The prompt is a file's name. To give its text, leave the prompt out and add: < %s", prompt)
    loaded = load(model, device=device, precision=precision, threads=threads)

    def results(prompts: Sequence[str]) -> list[dict[str, Any]]:
        if choice:
            return [loaded.choose(each, choice)._asdict() for each in prompts]
        if summarise:
            texts = loaded.summarise(prompts, **options)
        elif translate_like:
            texts = loaded.translate_like(prompts, examples, **options)
        elif answer:
            texts = loaded.answer(prompts, passage, **options)
        else:
            found = loaded.generations(prompts, samples=samples, **options)
            return [{"text": each.text, "finish": each.finish} for each in found]
        return [{"text": text} for text in texts]

    if not lines and prompt is None:
        prompt = "\n".join(stream_lines(sys.stdin.buffer, "standard input"))
    if (summarise or translate_like or answer) and prompt is not None and not prompt.strip():
        raise LoomletError("There is no text to work on. Give it as the prompt, or on standard input.")
    with text_writer(None) as write:
        if not (lines or modes or json):
            for piece in loaded.stream(prompt, **options):
                write(piece)
            return write("\n")
        for prompts in arriving_lines(None, 256, quiet=True) if prompt is None else [[prompt]]:
            for number, result in enumerate(results(prompts)):
                text = result["prediction" if choice else "text"]
                if json:
                    write(json_lines([result]))
                elif lines:
                    write(" ".join(text.splitlines()) + "\n")
                else:
                    write(f"---\n{text}\n" if number else f"{text}\n")
