"""What the benchmark scripts share: reading Multi30k, timing Loomlet, asking a server, and alternating it with a peer.

A machine's speed drifts from minute to minute, so two speeds compare only when measured side by side.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

LOOMLET = [str(Path(sys.executable).with_name("loomlet"))]
CLIENTS = 16


class Speed(NamedTuple):
    """Real target tokens (end token included, padding not), over the training steps alone."""

    tokens_per_second: float
    tokens_per_step: float | None = None  # where the trainer reports it

    def __str__(self) -> str:
        batch = f" ({self.tokens_per_step:,.0f} a step)" if self.tokens_per_step else ""
        return f"{self.tokens_per_second:,.0f} tokens/s{batch}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def multi30k_folder(text: str) -> Path:
    for name in ("train.de.gz", "train.en.gz", "val.de.gz", "val.en.gz"):
        if not Path(text, name).is_file():
            raise argparse.ArgumentTypeError(f"{text} has no {name}")
    return Path(text).resolve()


def argument_parser(description: str | None, steps: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=multi30k_folder, help="folder of {train,val}.{de,en}.gz")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--steps", type=positive, default=steps, help="in each run; default: %(default)s")
    parser.add_argument("--threads", type=positive, default=2, help="for each side; default: %(default)s")
    return parser


def read_lines(path: Path) -> list[str]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [line.strip() for line in lines]


def run(*command: str | Path, threads: int, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Run a program quietly in our environment; if it fails, show its last words and stop."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{(result.stdout + result.stderr)[-3000:]}")
    return result


class Training(NamedTuple):
    summary: dict[str, Any]
    seconds: float
    peak_gb: float

    def __str__(self) -> str:
        speed = "{epochs:.1f} epochs, {tokens_per_second:,.0f} tokens/s".format_map(self.summary)
        return f"{self.seconds:.1f} s, {self.peak_gb:.2f} GB, {speed}"


def measured(arguments: list[Any], folder: Path | None) -> tuple[bytes, float, float]:
    """What a `loomlet` command printed, its seconds, and its peak memory in GB."""
    started = time.monotonic()
    with subprocess.Popen([*LOOMLET, *arguments], stdout=subprocess.PIPE, cwd=folder) as process:
        printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        sys.exit(f"loomlet {arguments[0]} failed.")
    return printed, time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9


def trained(arguments: list[Any], model: Path, folder: Path | None = None) -> Training:
    """Run `loomlet train` in the folder, unless its record is already beside the model."""
    if not (record := model.with_suffix(".json")).exists():
        summary, *costs = measured(["train", *arguments, "--out", model, "--json"], folder)
        record.write_text(json.dumps([json.loads(summary), *costs]))
    return Training(*json.loads(record.read_text()))


def evaluated(model: Path, arguments: list[Any], folder: Path | None = None) -> dict[str, Any]:
    return json.loads(subprocess.check_output([*LOOMLET, "evaluate", model, *arguments, "--json"], cwd=folder))


def time_loomlet(task: str, data: Path, *options: str, steps: int, threads: int) -> Speed:
    """Train de→en with the command that a user would type, and return the speed that it reports."""
    train = [*LOOMLET, "train", task, data / "train.de.gz", data / "train.en.gz"]
    train += ["--valid", data / "val.de.gz", "--valid", data / "val.en.gz"]
    train += ["--steps", str(steps), "--threads", str(threads), "--json", *options]
    with tempfile.TemporaryDirectory() as folder:
        result = run(*train, "--out", Path(folder, "model"), threads=threads)
    return Speed(json.loads(result.stdout)["tokens_per_second"])


def alternate(loomlet: Callable[[], Speed], peer: Callable[[], Speed], name: str, rounds: int) -> list[Speed]:
    """Print each round and the median ratio, and return the peer's speeds."""
    ratios, peer_speeds = [], []
    for number in range(1, rounds + 1):
        ours, theirs = loomlet(), peer()
        ratios.append(ours.tokens_per_second / theirs.tokens_per_second)
        peer_speeds.append(theirs)
        print(f"round {number}: Loomlet {ours}, {name} {theirs}, ratio {ratios[-1]:.2f}", flush=True)
    print(f"median ratio, Loomlet / {name}: {statistics.median(ratios):.2f}")
    return peer_speeds


def port_of(server: subprocess.Popen[str]) -> int:
    return int(next(line for line in server.stderr if "Serving" in line).split(":")[-1].split(".")[0])


class Reply(NamedTuple):
    status: int
    body: bytes
    seconds: float


async def ask(port: int, requests: list[tuple[str, bytes]], clients: int) -> list[Reply]:
    """Each client is a bare socket, and sends a request as soon as its last is answered."""
    import asyncio  # here, since a peer's start is timed with this file's

    waiting, replies = enumerate(requests), {}

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 24)
        for index, (path, body) in waiting:
            started = time.perf_counter()
            writer.write(
                b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b"
                % (path.encode(), len(body), body)
            )
            head = await reader.readuntil(b"\r\n\r\n")
            length = head.partition(b"content-length: ")[2].partition(b"\r")[0]
            body = await (reader.readexactly(int(length)) if length else reader.readuntil(b"\r\n0\r\n\r\n"))
            replies[index] = Reply(int(head[9:12]), body, time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return [replies[index] for index in range(len(requests))]
