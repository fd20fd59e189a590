"""Writing a file so that a crash leaves either the old one or the new one, whole."""

import errno
import gzip
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .errors import LoomletError

MODEL_FILES = (
    r".*\.(safetensors(\.index\.json)?|spm)|(\w*(config|tokenizer|vocab|tokens(_map)?)|modules|request)\.json"
    r"|(vocab|merges)\.txt|metrics\.jsonl|recipe\.yaml|(README|report)\.md|(curves|confusion)\.png"
)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` once it is complete and on the disk."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        raise OSError(error.errno, f"{error.strerror}; any earlier file is intact", str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def check_out(out: Path | None, *sources: Path | None) -> None:
    """Refuse bad files before any slow work. A source that is None is standard input."""
    for source in sources:
        if source and (source.is_dir() or not source.exists()):
            fault = "is a folder" if source.is_dir() else "does not exist"
            raise LoomletError(f"{source} {fault}. Give a file's path.")
        if out and out.is_file() and os.path.samestat(out.stat(), source.stat() if source else os.fstat(0)):
            raise LoomletError(f"{out} is the input. Give --out another name.")
    if out and out.is_file() and _is_part_of_a_model(out.resolve()):
        raise LoomletError(f"{out} is part of a model. Give --out another name.")
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise LoomletError(f"Cannot write to {out}: give --out a file's name, in a folder that exists.")


def _is_part_of_a_model(path: Path) -> bool:
    weights = "model.safetensors", "model.safetensors.index.json", "state.safetensors"
    return bool(re.fullmatch(MODEL_FILES, path.name)) and any(path.with_name(name).exists() for name in weights)


@contextmanager
def draft_of(out: Path) -> Iterator[Path]:
    if out.exists() and not out.is_file():  # a device or a pipe is written to, and never replaced
        yield out
    else:
        with replacing(out.resolve()) as draft:
            if out.exists():  # a private file stays so
                draft.touch(0o600)
                draft.chmod(out.stat().st_mode & 0o777 | 0o600)
            yield draft


@contextmanager
def output_file(out: Path | None) -> Iterator[Any]:
    """For bytes: standard output, or a file, which is zipped if its name says so."""
    if out is None or out == Path("/dev/stdout"):  # opening that would empty a file that it is appending to
        yield sys.stdout.buffer
        return
    with draft_of(out) as draft, draft.open("wb") as file:
        writer = gzip.GzipFile(out.name, "wb", fileobj=file) if out.suffix.lower() == ".gz" else file
        with writer:
            yield writer


def remove_drafts(folder: Path) -> None:
    """Clear what a killed process left half written."""
    for draft in folder.rglob(".*.draft"):
        draft.unlink()
