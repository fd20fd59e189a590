"""The `generate` command."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from loomlet.errors import LoomletError

from .options import Device, Json, Model, Precision, Threads


def generate(
    model: Model,
    prompt: Annotated[str | None, Argument(help="The text to continue. By default, standard input.")] = None,
    max_tokens: Annotated[int | None, Option(help="By default 128, or what the context has room for.")] = None,
    min_tokens: Annotated[int | None, Option(help="The text may not end sooner.")] = None,
    temperature: Annotated[float | None, Option(help="0 is greedy. By default 1.")] = None,
    top_k: Annotated[int | None, Option(help="Sample among this many; 0 is all. By default 40.")] = None,
    top_p: Annotated[float | None, Option(help="Sample among the fewest that hold this much probability.")] = None,
    repetition_penalty: Annotated[float | None, Option(help="Above 1, tokens already used become rarer.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same text.")] = None,
    stop: Annotated[list[str] | None, Option(help="End before this string. May be repeated.")] = None,
    samples: Annotated[int | None, Option(min=1, help="Continuations for each prompt.")] = None,
    lines: Annotated[bool, Option("--lines", help="Each line of standard input is a prompt.")] = False,
    summarise: Annotated[bool, Option("--summarise", help="Summarise the prompt.")] = False,
    translate_like: Annotated[Path | None, Option(help="Translate the prompt as this table's pairs do.")] = None,
    answer: Annotated[bool, Option("--answer", help="Answer the prompt, which is a question.")] = False,
    context: Annotated[Path | None, Option(help="A text file for --answer to read first.")] = None,
    choice: Annotated[list[str] | None, Option(help="Pick the likeliest of these to follow. Repeat it.")] = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Continue a prompt, or summarise, translate, answer or choose with no training."""
    from loomlet.api.loading import load
    from loomlet.data.parallel import Columns, read_pairs
    from loomlet.data.text import read_text, stream_lines

    from .outputs import json_lines, text_writer
    from .streams import arriving_lines

    options: dict[str, Any] = {
        "max_tokens": max_tokens, "min_tokens": min_tokens, "temperature": temperature, "top_k": top_k,
        "top_p": top_p, "repetition_penalty": repetition_penalty, "seed": seed, "stop": stop or None,
    }  # fmt: skip
    options = {key: value for key, value in options.items() if value is not None}
    answer = answer or bool(context)
    if (modes := sum(map(bool, [samples, summarise, translate_like, answer, choice]))) > 1:
        raise LoomletError("Give only one of --samples, --summarise, --translate-like, --answer and --choice.")
    if lines and prompt is not None:
        raise LoomletError("--lines reads its prompts from standard input. Leave out the prompt, or --lines.")
    if choice and options:
        raise LoomletError(f"--choice generates nothing, so it takes no --{next(iter(options)).replace('_', '-')}.")
    examples, passage = translate_like and list(read_pairs([translate_like], Columns())), context and read_text(context)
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
