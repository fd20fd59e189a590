"""A run under `torchrun`: the first process owns the folder and speaks, and the others work in scratch folders."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loomlet.messages import log


def _launched() -> bool:
    return "MASTER_ADDR" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def leads() -> bool:
    return not _launched() or os.environ.get("RANK") == "0"


@contextmanager
def own_folder(path: Path, *, resuming: bool) -> Iterator[Path]:
    """Where this process is to write. All leave together, once the model is saved."""
    if not _launched():
        yield path
        return
    from . import peers  # it imports PyTorch

    with peers.joined(), ExitStack() as stack:
        if not leads():
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()), "run")
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.ERROR)
            if resuming and path.is_dir():
                shutil.copytree(path, scratch, ignore=shutil.ignore_patterns("lock", ".*"))
            path = scratch if scratch.exists() or not resuming else path
        peers.agree(0)
        yield path
        peers.agree(0)
