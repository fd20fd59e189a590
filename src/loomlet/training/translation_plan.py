"""A translation run's data, vocabularies, first weights and model card."""

from itertools import islice
from pathlib import Path

from torch import Tensor

from loomlet.config.model import ModelConfig
from loomlet.config.recipe import Download, Recipe
from loomlet.config.schema import Settings
from loomlet.data.corpus import Corpus
from loomlet.data.download import fetch
from loomlet.data.parallel import Columns, choose_columns, read_pairs
from loomlet.data.vocabulary import learn_subwords, learn_words
from loomlet.errors import LoomletError
from loomlet.files import write_text
from loomlet.messages import duration, log
from loomlet.models.first_weights import initialise
from loomlet.runtime.choice import Choice
from loomlet.store.folder import Bundle, FolderConfig
from loomlet.tasks import Scores, Task
from loomlet.tasks.translate import TranslationTask

from .auto import block_weights, workload
from .plan import OffTheClock, check_memory
from .presets import resolve
from .state import State

VOCABULARY_SAMPLE = 12_000_000  # bytes of text to learn subwords from


class TranslationPlan:
    @staticmethod
    def files(recipe: Recipe, folder: Path) -> list[Path]:
        return local_files(recipe.data + recipe.valid, folder)

    def __init__(
        self, asked: Recipe, settings: Settings | None, folder: Path, choice: Choice, _clock: OffTheClock
    ) -> None:
        """With no `settings`, the recipe is already settled and the folder holds the model."""
        train, valid, columns = open_corpora(asked, local_files(asked.data, folder), local_files(asked.valid, folder))
        self.recipe = recipe = asked if settings is None else resolve(settings, train, choice.speed)
        bundle = Bundle.open(folder) if settings is None else new_bundle(recipe, train, columns)
        self.task = task = TranslationTask(bundle, recipe, train, valid, folder / "checkpoint")
        self.network, self.tasks = bundle.network.to(choice.engine.device), dict[str, Task]({recipe.task: task})
        _, self.seconds = workload(recipe, len(bundle.target), task.train.count, task.train.target_tokens, choice.speed)

        log.info(f"Data: {task.train.count:,} training pairs, {task.valid.count:,} for validation.")
        empty = sum(each.empty for each in (train, valid, task.train, task.valid))
        if (long := task.train.too_long + task.valid.too_long) or empty:
            log.warning(f"Skipped pairs: {empty:,} with an empty side, {long:,} longer than {recipe.longest} tokens.")
        model = recipe.model
        log.info(
            f"Model ({recipe.preset}): {model.layers}+{model.decoder_layers} {_layers(model)}, width {model.width}, "
            f"{len(bundle.target):,} tokens in the vocabulary, {bundle.parameters / 1e6:.1f} million parameters."
        )

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        self.task.bundle.save(folder, weights)

    def conclude(self, folder: Path, state: State, scores: dict[str, Scores]) -> Scores:
        (valid,) = scores.values()
        _write_card(folder / "README.md", state, self.task.bundle, self.task.train.count, valid)
        return valid


def local_files(entries: tuple[str | Download, ...], folder: Path) -> list[Path]:
    """A relative path is of a DataFrame's copy, inside the run's own folder."""
    return [fetch(x.url, x.sha256) if isinstance(x, Download) else folder / x for x in entries]


def open_corpora(recipe: Recipe, data: list[Path], valid: list[Path]) -> tuple[Corpus, Corpus, Columns]:
    def survey(paths: list[Path], columns: Columns) -> Corpus:
        return Corpus.survey(lambda: read_pairs(paths, columns), " with ".join(map(str, paths)))

    asked = Columns(source=recipe.source, target=recipe.target, header=recipe.header, sheet=recipe.sheet)
    columns = choose_columns(data, asked)
    train = survey(data, columns)
    if not valid:
        return *train.split(recipe.seed), columns
    return train, survey(valid, choose_columns(valid, asked, columns)), columns


def new_bundle(recipe: Recipe, corpus: Corpus, columns: Columns) -> Bundle:
    check_memory(block_weights(recipe.model))
    size, joint = recipe.tokenizer.vocab_size, recipe.tokenizer.kind == "subwords"
    if not joint:
        source, target = (learn_words((pair[side] for pair in corpus), size) for side in (0, 1))
    elif size is None:
        raise LoomletError("A vocabulary of subwords needs a size, such as tokenizer.vocab_size=8000.")
    else:
        stride = 1 + (corpus.source_bytes + corpus.target_bytes) // VOCABULARY_SAMPLE
        source = target = learn_subwords([text for pair in islice(corpus, 0, None, stride) for text in pair], size)
    config = FolderConfig(
        model=recipe.model,
        decoding=recipe.decoding,
        joint_vocabulary=joint,
        longest=recipe.longest,
        source=columns.source,
        target=columns.target,
        header=columns.header,
    )
    bundle = Bundle.blank(config, source, target)
    initialise(bundle.network, recipe.model, recipe.seed)
    return bundle


def _layers(model: ModelConfig) -> str:
    return f"{model.recurrent.upper()} layers" if model.recurrent else "Transformer blocks"


def _write_card(path: Path, state: State, bundle: Bundle, pairs: int, valid: Scores) -> None:
    """The card may be shared, so it names no file and quotes no text of the user's."""
    model, parameters = bundle.config.model, bundle.parameters
    write_text(path, f"""\
# A Loomlet translator

It has {model.layers} encoder and {model.decoder_layers} decoder {_layers(model)}, width {model.width}, \
with {parameters:,} parameters.
It was trained on {pairs:,} sentence pairs for {state.step:,} steps ({duration(state.loop_seconds)}), \
and these are the weights of step {state.best_step:,}.

```sh
loomlet translate THIS_FOLDER text.txt
```

| Validation pairs | BLEU | chrF | Loss |
|---|---|---|---|
| {valid["examples"]:,} | {valid["bleu"]:.1f} | {valid["chrf"]:.1f} | {valid["loss"]:.3f} |

BLEU's signature is `{valid["signature"]}`. These pairs helped to choose the weights, and text unlike the
training data will score lower.

![Loss and learning rate](curves.png)

`recipe.yaml` has every setting. `checkpoint/` serves only `loomlet resume`, and can be left out of a copy.
""")  # fmt: skip
