"""Finding a model's folder by its name: in the Hugging Face cache, or on the hub."""

import re
from fnmatch import fnmatch
from glob import escape
from pathlib import Path

from loomlet.errors import LoomletError
from loomlet.messages import log

from .documents import read_json
from .folder import CONFIG, SOURCE_TOKENIZER, TOKENIZER
from .foreign.families import family_of
from .foreign.pooling import MODULES
from .foreign.tokenizing import TARGET_VOCABULARY, TOKENIZER_FILES
from .tensors import LAYOUTS, weight_files

HUB_NAME = r"(\w[\w.-]*/)?\w[\w.-]*"
SMALL_FILES = [
    CONFIG,
    "generation_config.json",
    SOURCE_TOKENIZER,
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    TARGET_VOCABULARY,
    MODULES,
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "*Pooling/config.json",
]


def from_hub(model: str | Path) -> Path:
    if isinstance(model, str) and len(model) < 200 and re.fullmatch(HUB_NAME, model, re.ASCII):
        if snapshot := _cached(model):
            return (
                snapshot
                if (snapshot / MODULES).exists() or _lacks_modules(snapshot).exists()
                else _completed(model, snapshot)
            )
        if not Path(model.partition("/")[0]).exists():  # else it is a file, or a slip within a folder
            return _fetch(model)
    raise LoomletError(
        f"{model} is not a model folder: give one that `loomlet train` wrote, a Hugging Face folder, "
        "or a name on the hub such as openai-community/gpt2."
    )


def _cached(name: str) -> Path | None:
    """The hub's own look-up would import its HTTP client."""
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    if not (repository / "refs/main").is_file():
        return None
    folder = repository / "snapshots" / (repository / "refs/main").read_text().strip()
    weights = weight_files(folder)
    whole = (
        all(path.is_file() for path in [folder / CONFIG, *weights, *(folder / file for file in files)])
        for files in TOKENIZER_FILES
    )
    return folder if weights and any(whole) else None


def _lacks_modules(snapshot: Path) -> Path:
    """Where the cache notes that the hub has no such file."""
    return snapshot.parents[1] / ".no_exist" / snapshot.name / MODULES


def _completed(name: str, snapshot: Path) -> Path:
    """Other libraries share the cache, and do not fetch the files that say how a model's states are pooled."""
    try:
        return _fetch(name)
    except LoomletError:
        log.warning("The hub cannot be asked how %s pools its states. For `embed`, give --pooling.", name)
        return snapshot


def _fetch(name: str) -> Path:
    """The weights come last: an unsupported model is refused before them, and a snapshot that has them is whole."""
    from huggingface_hub import model_info, snapshot_download

    def download(names: list[str]) -> Path:
        return Path(snapshot_download(name, allow_patterns=[escape(file) for file in names]))

    try:
        # Unlike list_repo_files, this fails at once where there is no network.
        offered = [file.rfilename for file in model_info(name, timeout=30).siblings or []]
        layout = next((file for file in LAYOUTS if file in offered), None)
        if CONFIG not in offered or not layout:
            raise LoomletError(f"{name} on the hub lacks {CONFIG}, or weights in safetensors or PyTorch's format.")
        log.info("Downloading %s from the hub.", name)
        vocabulary = next((files for files in TOKENIZER_FILES if set(files) <= set(offered)), ())
        patterns = [*SMALL_FILES, *vocabulary, *([layout] if layout.endswith(".json") else [])]
        folder = download([file for file in offered if any(fnmatch(file, pattern) for pattern in patterns)])
        if "format_version" not in (settings := read_json(folder / CONFIG)):
            family_of(settings, name)
        if not vocabulary:
            raise LoomletError(f"{name} has no {TOKENIZER}. Save it to a folder with transformers, which writes one.")
        if MODULES not in offered:
            _lacks_modules(folder).parent.mkdir(parents=True, exist_ok=True)
            _lacks_modules(folder).touch()
        files = weight_files(folder, lambda path: path.name == layout)
        return download([path.relative_to(folder).as_posix() for path in files])
    except LoomletError:
        raise
    except Exception as error:  # the hub's errors share no base with those of its HTTP client
        cause = " ".join(str(error).split())[:200]
        raise LoomletError(
            f"{name} is not a model folder, and could not be fetched from the Hugging Face hub. Check the spelling "
            f"and the connection; for a private or gated model, set HF_TOKEN. ({cause})"
        ) from error
