"""`loomlet serve` against the library, on an idle machine; and its memory over many mixed requests.

    python benchmarks/server_speed.py MULTI30K TRANSLATOR [--rounds N]

16 clients each send a request as soon as their last is answered. The library gets the same texts, 16 requests' worth
in each call. A lone request is timed beside the same call to the library. The clients are bare sockets in this
process, and share the machine's cores with the server.
"""

import argparse
import json
import random
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import uvloop
from harness import CLIENTS, LOOMLET, ask, multi30k_folder, port_of, positive, read_lines

import loomlet

WRITER, READER = "openai-community/gpt2", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SETTLING = 0.02  # seconds for the threads of the other process to fall asleep
WRITING = {"max_tokens": 64, "min_tokens": 64, "seed": 0}


class Row(NamedTuple):
    path: str
    requests: list[list[str]]  # the texts of each
    fields: Callable[[list[str]], dict[str, Any]]
    library: Callable[[list[str]], Any]


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def race(name: str, row: Row, port: int, rounds: int) -> None:
    requests = [(row.path, json.dumps(row.fields(texts)).encode()) for texts in row.requests]
    batches = [
        [text for texts in row.requests[i : i + CLIENTS] for text in texts] for i in range(0, len(requests), CLIENTS)
    ]
    assert {reply.status for reply in uvloop.run(ask(port, requests[:CLIENTS], CLIENTS))} == {200}
    row.library(batches[0])
    times = [
        (sum(timed(row.library, batch) for batch in batches), timed(uvloop.run, ask(port, requests, CLIENTS)))
        for _ in range(rounds)
    ]
    share, speed = (
        statistics.median(a / b for a, b in times),
        sum(map(len, batches)) / statistics.median(b for _, b in times),
    )
    alone = []
    for texts, request in list(zip(row.requests, requests, strict=True))[:100]:
        for _ in range(1 + 64 // len(requests)):
            time.sleep(SETTLING)
            own = timed(row.library, texts)
            time.sleep(SETTLING)
            alone.append((own, uvloop.run(ask(port, [request], 1))[0].seconds - own))
    own, more = (1000 * statistics.median(column) for column in zip(*alone, strict=True))
    print(f"{name}: {speed:,.0f} texts/s, {share:.0%} of the library's; alone {own:.1f} ms and {more:+.1f}", flush=True)


def soak(rows: list[Row], port: int, server: psutil.Process) -> None:
    rng, wrong = random.Random(0), [None, -1, 10**30, "", "../model", [], [[]], {"a": 1}, "\ud800", "word " * 70_000]

    def request() -> tuple[str, bytes]:
        row = rng.choice(rows)
        fields = row.fields(rng.choice(row.requests)[:1]) | {"max_tokens": 2, "min_tokens": 0}
        fields |= {rng.choice(list(fields)): rng.choice(wrong)} if rng.random() < 0.5 else {}
        return row.path, json.dumps(fields).encode()[: -1 if rng.random() < 0.05 else None]

    statuses, sizes = Counter(), [server.memory_info().rss >> 20]
    for _ in range(5):
        statuses.update(reply.status for reply in uvloop.run(ask(port, [request() for _ in range(2000)], CLIENTS)))
        sizes.append(server.memory_info().rss >> 20)
    print(f"10,000 mixed requests: {dict(statuses)}; MB before, and after each 2,000: {sizes}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=multi30k_folder)
    parser.add_argument("translator", type=Path)
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--soak", action="store_true", help="then send 10,000 good and bad requests")
    args = parser.parse_args()
    german, english = ([[line] for line in read_lines(args.data / f"val.{language}.gz")] for language in ("de", "en"))
    translator, writer, reader = map(loomlet.load, names := [args.translator, WRITER, READER])
    paragraphs = [[" ".join(line for (line,) in german[i : i + 8])] for i in range(0, 1000, 4)]

    def writing(stream: bool) -> Row:
        fields = {"model": WRITER, "stream": stream} | WRITING
        return Row(
            "/v1/completions", english[:32], lambda x: fields | {"prompt": x}, lambda x: writer.generate(x, **WRITING)
        )

    rows = {
        "generate": writing(stream=False),
        "generate, streamed": writing(stream=True),
        "predict": Row("/predict", english[:512], lambda x: {"model": READER, "inputs": x}, reader.predict),
        "embed": Row(
            "/v1/embeddings",
            english[:512],
            lambda x: {"model": READER, "input": x, "encoding_format": "base64"},
            reader.embed,
        ),
        "translate a sentence": Row(
            "/translate", german, lambda x: {"q": x, "source": "de", "target": "en"}, translator.translate
        ),
    }
    rows["translate a paragraph"] = rows["translate a sentence"]._replace(requests=paragraphs)
    with subprocess.Popen([*LOOMLET, "serve", *names, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = port_of(server)
            for name, row in rows.items():
                race(name, row, port, args.rounds)
            if args.soak:
                soak(list(rows.values()), port, psutil.Process(server.pid))
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
