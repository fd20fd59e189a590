"""A contender behind a command that starts afresh for each call, or behind a server with 16 clients.

Loomlet has its own of both. For the peers, peer.py stands in.
"""

import base64
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import uvloop
from contenders import Outputs, Run, Setting
from contenders.loomlet import options_of, second_label
from harness import CLIENTS, LOOMLET, ask, port_of, run
from job import Job

_servers: list[subprocess.Popen[str]] = []


def _peer(name: str, job: Job, folder: Path, setting: Setting) -> list[Any]:
    return [sys.executable, Path(__file__).with_name("peer.py"), name, folder, json.dumps([job._asdict(), setting])]


def command(name: str, job: Job, folder: Path, **setting: Any) -> Run:
    file, vectors = folder.with_name("input.txt"), folder.with_name("vectors.npy")

    def printed(*words: Any) -> list[Any]:
        return [json.loads(line) for line in run(*words, threads=job.threads).stdout.split("\n")[:-1]]

    def outputs(texts: list[str]) -> Outputs:
        file.write_text("\n".join(texts) if name == "loomlet" else json.dumps(texts), encoding="utf-8")
        if name != "loomlet":
            return printed(*_peer(name, job, folder, setting), file)
        words = [f"--{key.replace('_', '-')}={value}" for key, value in options_of(job).items()]
        words += [*texts] if job.task == "generate" else [file]
        found = printed(*LOOMLET, job.task, folder, "--json", *words, *["--out", vectors] * (job.task == "embed"))
        if job.task == "embed":
            return np.load(vectors)[:, 0].tolist()
        return [second_label(**each) if job.task == "predict" else each["text"] for each in found]

    return outputs


def http(name: str, job: Job, folder: Path, **setting: Any) -> Run:
    words = [*LOOMLET, "serve", folder, "--port", "0"] if name == "loomlet" else _peer(name, job, folder, setting)
    server = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
    _servers.append(server)
    port, (path, field, output) = port_of(server), ROUTES[job.task if name == "loomlet" else "peer"]

    def outputs(texts: list[str]) -> Outputs:
        more = options_of(job) | {"source": "de", "encoding_format": "base64"}
        requests = [(path, json.dumps({field: text} | more).encode()) for text in texts]
        return [output(json.loads(reply.body)) for reply in uvloop.run(ask(port, requests, CLIENTS))]

    return outputs


def stop_servers() -> None:
    for server in _servers:
        server.terminate()


ROUTES = {  # the path, the field of the text, and how to find the output in the reply
    "translate": ("/translate", "q", lambda reply: reply["translatedText"]),
    "generate": ("/v1/completions", "prompt", lambda reply: reply["choices"][0]["text"]),
    "predict": ("/predict", "inputs", lambda reply: second_label(**reply[0])),
    "embed": (
        "/v1/embeddings",
        "input",
        lambda reply: np.frombuffer(base64.b64decode(reply["data"][0]["embedding"]), "<f4").item(0),
    ),
    "peer": ("/", "text", lambda reply: reply),
}
