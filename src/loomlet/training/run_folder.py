"""A run's hold on its folder, and its record of what was asked. PyTorch is not imported, so this comes
first: a run killed a moment after it starts can already be resumed."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec import Struct, json

from loomlet.config.hardware import Hardware
from loomlet.config.schema import Settings, built_in
from loomlet.data.documents import files_in
from loomlet.data.text import open_file
from loomlet.errors import LoomletError
from loomlet.files import remove_drafts, write_text
from loomlet.messages import log


class Request(Struct):
    settings: Settings  # as the user gave them
    hardware: Hardware
    fingerprints: list[str] = []  # of the training and validation files, in order

    def check_data(self, paths: list[Path]) -> None:
        """Take the files' fingerprints, which must match any taken before."""
        if self.fingerprints and (lost := next((path for path in paths if not path.exists()), None)):
            raise LoomletError(
                f"This run began with {lost}, which is gone. Put it back there, or resume from a folder that holds it "
                "unchanged, under that name."
            )
        fingerprints = [_fingerprint(path) for path in paths]
        if self.fingerprints and len(paths) != len(self.fingerprints):
            raise LoomletError(
                f"This run began with {len(self.fingerprints):,} data files, and there are now {len(paths):,}. "
                "Put its folders back as they were, or train a new model."
            )
        for path, now, then in zip(paths, fingerprints, self.fingerprints, strict=False):
            if now != then:
                raise LoomletError(f"{path} has changed since this run began. Put it back, or train a new model.")
        self.fingerprints = fingerprints

    def whereabouts(self, run: Path, data: str | Path) -> str:
        """Data that has moved is sought by the end of its path, and known by its fingerprint."""
        if (old := Path(data)).is_absolute() and not old.exists():
            for place, start in product((*run.resolve().parents[:2], Path.cwd()), range(1, len(old.parts))):
                new = place.joinpath(*old.parts[start:])
                if any(_fingerprint(file) in self.fingerprints for file in files_in([new]) if file.is_file()):
                    return str(new)
        return str(data)

    def warn_of_learnt_rows(self) -> None:
        """A model that was trained on the same file beside other data may have learnt any part of it."""
        if not (model := self.settings.get("from")) or self.settings.get("valid"):
            return
        with suppress(OSError, ValueError):  # such as a published model, which has no record of its run
            earlier = json.decode(RunFolder(Path(model)).request.read_bytes(), type=Request)
            then, now = set(earlier.fingerprints), set(self.fingerprints)
            if then & now and (then - now or earlier.settings.get("valid")):
                log.warning(
                    "The starting model was trained on this data, perhaps on what is now held out, so the "
                    "validation scores may be too good. Give --valid data that it has not seen."
                )


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.inner = path, path / "checkpoint"
        self.checkpoint, self.request = self.inner / "state.safetensors", self.inner / "request.json"
        self.first_save = self.inner / "first-save"  # exists while there may be weights and no checkpoint yet

    @contextmanager
    def created(self) -> Iterator[None]:
        """Claim a new or empty folder. A failure before the first checkpoint leaves it as it was."""
        existed = self.path.exists()
        self._require_empty()
        self.inner.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self._require_empty()
            try:
                yield
            except Exception:
                if not self.checkpoint.exists():
                    shutil.rmtree(self.inner)
                    for name in "recipe.yaml", "metrics.jsonl":
                        (self.path / name).unlink(missing_ok=True)
                    if not existed and not any(self.path.iterdir()):
                        self.path.rmdir()
                raise

    @contextmanager
    def reopened(self) -> Iterator[Request]:
        if not self.request.is_file():
            raise LoomletError(f"{self.path} holds no run to resume. Start one with `loomlet train`.")
        with self._locked():
            remove_drafts(self.path)
            try:
                request = json.decode(self.request.read_bytes(), type=Request)
            except ValueError:
                raise LoomletError(f"{self.request} is damaged. Restore it, or train again.") from None
            has_model = (self.path / "model.safetensors").exists()
            if has_model and not self.checkpoint.exists() and not self.first_save.exists():
                raise LoomletError(
                    f"{self.checkpoint} is missing, and starting again would replace the model. "
                    f"Put it back, or train a new one with --from {self.path}."
                )
            yield request

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Around writing the model and then the checkpoint."""
        if not self.checkpoint.exists():
            self.first_save.touch()
        yield
        self.first_save.unlink(missing_ok=True)

    def record(self, request: Request) -> None:
        write_text(self.request, json.format(json.encode(request, enc_hook=built_in)).decode() + "\n")

    def _require_empty(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise LoomletError(f"{self.path} is a file. Give --out a new or empty folder.")
        ours = self.inner, self.inner / "lock"
        if any(path not in ours and not path.match("checkpoint/.*.draft") for path in self.path.rglob("*")):
            advice = f", or go on with `loomlet resume {self.path}`" if self.request.exists() else ""
            raise LoomletError(
                f"{self.path} is not empty, and training never overwrites. Give --out another folder{advice}."
            )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            held = FileLock(self.inner / "lock").acquire(blocking=False)
        except Timeout:
            raise LoomletError(f"Another run is writing to {self.path}. Wait for it, or stop it first.") from None
        with held:
            yield


def _fingerprint(path: Path) -> str:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise LoomletError(
            f"{path} is a pipe or a device, and training reads its data more than once. Save it to a file."
        )
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
