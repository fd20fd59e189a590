"""The weights that all contenders in a row share. Each model is made once, in the work folder."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import read_lines, trained
from job import CALIBRATION

NARROW = {"width": 192, "ffn_width": 768, "layers": 4, "decoder_layers": 3}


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
        makers = {
            "base": partial(self._random, 32_000),  # that of Vaswani et al. 2017
            "3-heads": partial(self._random, 8000, heads=3, **NARROW),
            "12-heads": partial(self._random, 8000, heads=12, **NARROW),
            "japanese": self._japanese,
            "gpt2": partial(self._published, "openai-community/gpt2"),
            "minilm": partial(self._published, "sentence-transformers/all-MiniLM-L6-v2"),
            "bert": self._bert,
        }
        return made(self.work / name, makers[name])

    def _small(self, out: Path) -> None:
        shutil.copytree(self.translator, out, ignore=shutil.ignore_patterns("checkpoint"))

    def _japanese(self, out: Path) -> None:
        files = (self.data / f"small_parallel_enja/train.{language}.gz" for language in ("ja", "en"))
        trained(["translate", *files, "--epochs", "2"], out)

    def _random(self, pieces: int, out: Path, **shape: int) -> None:
        """A translator with random weights."""
        from loomlet.config.generation import DecodingConfig
        from loomlet.config.model import ModelConfig
        from loomlet.data.vocabulary import learn_subwords
        from loomlet.models.first_weights import initialise
        from loomlet.store.folder import Bundle, FolderConfig

        # Multi30k alone has too few words for so many pieces.
        files = "multi30k/train.de.gz", "multi30k/train.en.gz", "wikitext2_raw/wiki.test.raw.gz"
        vocabulary = learn_subwords([line for file in files for line in read_lines(self.data / file)], pieces)
        assert len(vocabulary) == pieces, len(vocabulary)
        config = FolderConfig(model=ModelConfig(**shape), decoding=DecodingConfig(), joint_vocabulary=True, longest=256)
        bundle = Bundle.blank(config, vocabulary, vocabulary)
        initialise(bundle.network, config.model, seed=0)
        out.mkdir()
        bundle.save(out, bundle.network.state_dict())

    def _published(self, name: str, out: Path) -> None:
        from huggingface_hub import snapshot_download

        files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
        files += ["modules.json", "sentence_bert_config.json", "1_Pooling/config.json"]
        shutil.copytree(snapshot_download(name, allow_patterns=files), out)
        self._calibration(out)

    def _bert(self, out: Path) -> None:
        """The published encoder under an untrained two-way head."""
        import transformers

        name = "google-bert/bert-base-uncased"
        transformers.set_seed(0)
        transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=2).save_pretrained(out)
        transformers.AutoTokenizer.from_pretrained(name).save_pretrained(out)
        self._calibration(out)

    def _calibration(self, out: Path) -> None:
        sentences = [line.split("\t")[0] for line in read_lines(self.data / "sst2/train.tsv.gz")[1:129]]
        (out / CALIBRATION).write_text("\n".join(sentences), encoding="utf-8")
