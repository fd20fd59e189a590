"""A run under `torchrun`: the first process owns the folder and speaks, and the others work in scratch folders."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loomlet.messages import log


def processes() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_ADDR" in os.environ else 1


def leads() -> bool:
    return processes() == 1 or os.environ.get("RANK") == "0"


@contextmanager
def own_folder(path: Path, *, resuming: bool) -> Iterator[Path]:
    """Where this process is to write. All leave together, once the model is saved."""
    if processes() == 1:
        yield path
        return
    from . import peers  # it imports PyTorch

    with peers.joined(), ExitStack() as stack:
        if not leads():
            beside = next(filter(Path.is_dir, path.resolve().parents))  # the system's own may be in memory
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".loomlet-", dir=beside)), "run")
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
            if resuming and path.is_dir():
                shutil.copytree(path, scratch, ignore=shutil.ignore_patterns("lock", ".*"))
            path = scratch if scratch.exists() or not resuming else path
        peers.agree(0)
        yield path
        peers.agree(0)
