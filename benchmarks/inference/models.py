"""The weights that all contenders in a row share. Each model is made once, in the work folder."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import read_lines

BASE_VOCAB_SIZE = 32_000
CALIBRATION = "calibration.txt"  # beside the classifier, for peers that quantise from examples


def made(folder: Path, make: Callable[[Path], object]) -> Path:
    """`make` creates and fills a draft, so that a folder which exists is whole."""
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        make(draft)
        draft.rename(folder)
    return folder


@dataclass(frozen=True)
class Models:
    data: Path
    work: Path
    translator: Path

    def folder(self, name: str) -> Path:
        if name == "small":  # named by its weights, so that another translator is converted afresh
            digest = hashlib.sha256((self.translator / "model.safetensors").read_bytes()).hexdigest()
            return made(self.work / f"small-{digest[:8]}", self._small)
        return made(self.work / name, {"base": self._base, "gpt2": self._gpt2, "bert": self._bert}[name])

    def _small(self, out: Path) -> None:
        shutil.copytree(self.translator, out, ignore=shutil.ignore_patterns("checkpoint"))

    def _base(self, out: Path) -> None:
        """The base model of Vaswani et al. 2017, with random weights."""
        from loomlet.config.model import ModelConfig
        from loomlet.config.recipe import DecodingConfig
        from loomlet.data.vocabulary import learn_subwords
        from loomlet.models.first_weights import initialise
        from loomlet.store.folder import Bundle, FolderConfig

        # Multi30k alone has too few words for so many pieces.
        files = "multi30k/train.de.gz", "multi30k/train.en.gz", "wikitext2_raw/wiki.test.raw.gz"
        vocabulary = learn_subwords([line for file in files for line in read_lines(self.data / file)], BASE_VOCAB_SIZE)
        assert len(vocabulary) == BASE_VOCAB_SIZE, len(vocabulary)
        config = FolderConfig(model=ModelConfig(), decoding=DecodingConfig(), joint_vocabulary=True, longest=256)
        bundle = Bundle.blank(config, vocabulary, vocabulary)
        initialise(bundle.network, config.model, seed=0)
        out.mkdir()
        bundle.save(out, bundle.network.state_dict())

    def _gpt2(self, out: Path) -> None:
        from huggingface_hub import snapshot_download

        files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
        shutil.copytree(snapshot_download("openai-community/gpt2", allow_patterns=files), out)

    def _bert(self, out: Path) -> None:
        """The published encoder under an untrained two-way head."""
        import transformers

        name = "google-bert/bert-base-uncased"
        transformers.set_seed(0)
        transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=2).save_pretrained(out)
        transformers.AutoTokenizer.from_pretrained(name).save_pretrained(out)
        sentences = [line.split("\t")[0] for line in read_lines(self.data / "sst2/train.tsv.gz")[1:129]]
        (out / CALIBRATION).write_text("\n".join(sentences), encoding="utf-8")
