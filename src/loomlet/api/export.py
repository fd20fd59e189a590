"""`export`."""

import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from loomlet.errors import LoomletError
from loomlet.store.folder import SOURCE_TOKENIZER, TOKENIZER, Bundle
from loomlet.store.foreign.tokenizing import MARIAN_FILES, TARGET_VOCABULARY
from loomlet.store.opening import open_model


def export(model: str | Path, to: str, out: str | Path) -> Path:
    """Write a translator for another engine, with its tokenizer's files, into a new or empty folder."""
    out = Path(out).expanduser()
    if to != "ctranslate2":
        raise LoomletError(f"A model cannot be exported to {to!r}. Choose ctranslate2.")
    if not find_spec("ctranslate2"):
        raise LoomletError("This export needs CTranslate2. Install it with: pip install 'loomlet[ctranslate2]'")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise LoomletError(f"{out} exists, and is not an empty folder. Export to a new one.")
    stored = open_model(model)
    if not isinstance(stored.bundle, Bundle):
        raise LoomletError(
            f"{model} is not a translator, and only translators are exported to CTranslate2. "
            "Its own ct2-transformers-converter reads GPT-2 and BERT."
        )
    if stored.bundle.config.model.recurrent:
        raise LoomletError(f"{model} is recurrent, and CTranslate2 runs only Transformers.")
    from loomlet.store.ctranslate import write_ctranslate2

    stored.bundle.network.load_state_dict(stored.weights(), assign=True)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out) as draft:  # so that a failure leaves the folder empty
            write_ctranslate2(stored.bundle, Path(draft))
            for name in TOKENIZER, SOURCE_TOKENIZER, *MARIAN_FILES, TARGET_VOCABULARY:
                if (path := stored.files[0].with_name(name)).is_file():
                    shutil.copyfile(path, Path(draft, name))
            for path in list(Path(draft).iterdir()):
                path.replace(out / path.name)
    except OSError as error:
        raise LoomletError(f"{out} cannot be written: {error.strerror}. Export to another folder.") from error
    return out
