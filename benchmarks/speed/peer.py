"""A peer as a program of its own: `peer.py NAME FOLDER JSON FILE` prints an output for each text of a JSON list.

With no file, it is a bare FastAPI server that runs whatever has arrived as one batch.
"""

import json
import sys
from pathlib import Path

from contenders import Run, contender
from job import Job


def serve(run: Run) -> None:
    import asyncio
    import socket

    import uvicorn
    from fastapi import FastAPI, Request, Response

    waiting, turn = [], asyncio.Lock()

    async def answer(request: Request) -> Response:
        waiting.append(((await request.json())["text"], output := asyncio.Future()))
        async with turn:
            if not output.done():
                texts, futures = zip(*waiting, strict=True)
                waiting.clear()
                for future, result in zip(futures, await asyncio.to_thread(run, list(texts)), strict=True):
                    future.set_result(result)
        return Response(json.dumps(output.result()))

    (app := FastAPI()).add_route("/", answer, ["POST"])
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"Serving at :{listener.getsockname()[1]}.", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False)).run([listener])


def main(name: str, folder: str, described: str, file: str | None = None) -> None:
    if name != "transformers":  # CTranslate2 and OpenVINO would import these for their converters
        sys.modules.update(torch=None, transformers=None)
    job, setting = json.loads(described)
    run = contender(name).load(Job(**job), Path(folder), **setting)
    if file is None:
        return serve(run)
    print(*map(json.dumps, run(json.loads(Path(file).read_bytes()))), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
