"""The model folder of a single stack."""

from pathlib import Path

from tokenizers import Tokenizer

from loomlet.arrays import Array
from loomlet.config.heads import StackConfig
from loomlet.config.schema import NonNegativeInt, Section
from loomlet.data.pretrained import Pretrained
from loomlet.models.single import SingleStack

from .bundles import StackBundle
from .documents import read_json, reading
from .folder import CONFIG, FORMAT_VERSION, TOKENIZER, check_ids, check_version, write_folder


class StackFolderConfig(Section, frozen=True, kw_only=True):
    """What `config.json` holds."""

    format_version: int = FORMAT_VERSION
    stack: StackConfig
    start: NonNegativeInt | None  # the ids of these three tokens
    end: NonNegativeInt | None
    mask: NonNegativeInt | None


def save_stack(bundle: StackBundle, folder: Path, weights: dict[str, Array]) -> None:
    vocabulary = bundle.vocabulary
    config = StackFolderConfig(stack=bundle.config, start=vocabulary.start, end=vocabulary.end, mask=vocabulary.mask)
    write_folder(folder, config, {TOKENIZER: vocabulary}, weights)


def open_stack(folder: Path) -> StackBundle:
    """All but the weights: its network is blank."""
    settings = read_json(folder / CONFIG)
    check_version(settings, folder / CONFIG)
    config = StackFolderConfig.checked(settings, str(folder / CONFIG))
    with reading(folder / TOKENIZER):
        vocabulary = Pretrained(Tokenizer.from_file(str(folder / TOKENIZER)), config.start, config.end, config.mask)
    check_ids(vocabulary, config.stack.vocab_size, folder)
    with reading(folder):
        return StackBundle(config.stack, SingleStack(config.stack), vocabulary)
