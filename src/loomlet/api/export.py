"""`export`."""

import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from loomlet.errors import LoomletError
from loomlet.store.bundles import Stored
from loomlet.store.folder import SOURCE_TOKENIZER, TOKENIZER, Bundle
from loomlet.store.foreign.tokenizing import MARIAN_FILES, TARGET_VOCABULARY
from loomlet.store.huggingface import write_huggingface
from loomlet.store.opening import open_model


def export(model: str | Path, to: str, out: str | Path, *, task: str | None = None) -> Path:
    """Write a model for another library into a new or empty folder. `task` picks one of several heads."""
    out = Path(out).expanduser()
    if to not in WRITERS:
        raise LoomletError(f"A model cannot be exported to {to!r}. Choose {' or '.join(WRITERS)}.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise LoomletError(f"{out} exists, and is not an empty folder. Export to a new one.")
    write, is_new = WRITERS[to](str(model), open_model(model), task), not out.exists()
    try:
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out) as draft:  # so that a failure leaves nothing
            write(Path(draft))
            for path in list(Path(draft).iterdir()):
                path.replace(out / path.name)
    except OSError as error:
        raise LoomletError(f"{out} cannot be written: {error.strerror}. Export to another folder.") from error
    finally:
        if is_new and out.is_dir() and not any(out.iterdir()):
            out.rmdir()
    return out


def _for_huggingface(name: str, stored: Stored, task: str | None) -> Callable[[Path], None]:
    if isinstance(bundle := stored.bundle, Bundle):
        raise LoomletError(f"{name} is a translator, and only GPT and BERT go to transformers. Try --to ctranslate2.")
    if bundle.config.words:
        raise LoomletError(f"{name} is built on ELMo or word vectors, and transformers has no such model.")
    heads = {each: head for each, head in bundle.config.heads.items() if task in (None, each, each.replace("_", "-"))}
    if (task and not heads) or (len(heads) > 1 and [x.kind for x in heads.values()] != ["masked_lm", "next_sentence"]):
        raise LoomletError(
            f"A model of transformers has one head. Give --task one of: {', '.join(bundle.config.heads)}."
        )
    return lambda folder: write_huggingface(bundle, stored.weights(), heads, folder)


def _for_ctranslate2(name: str, stored: Stored, task: str | None) -> Callable[[Path], None]:
    if not find_spec("ctranslate2"):
        raise LoomletError("This export needs CTranslate2. In Loomlet's folder, run: pip install '.[ctranslate2]'")
    if not isinstance(bundle := stored.bundle, Bundle):
        raise LoomletError(f"{name} is not a translator, and only those go to CTranslate2. Try --to huggingface.")
    if bundle.config.model.recurrent:
        raise LoomletError(f"{name} is recurrent, and CTranslate2 runs only Transformers.")
    if task not in (None, "translate"):
        raise LoomletError(f"The model has no task {task!r}: it is a translator. Leave --task out.")
    from loomlet.store.ctranslate import write_ctranslate2

    def write(folder: Path) -> None:
        bundle.network.assign(stored.weights())
        write_ctranslate2(bundle, folder)
        for each in TOKENIZER, SOURCE_TOKENIZER, *MARIAN_FILES, TARGET_VOCABULARY:
            if (path := stored.files[0].with_name(each)).is_file():
                shutil.copyfile(path, folder / each)

    return write


WRITERS = {"huggingface": _for_huggingface, "ctranslate2": _for_ctranslate2}
