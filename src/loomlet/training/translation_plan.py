"""A translation run's data, vocabularies, first weights and model card."""

from itertools import islice
from pathlib import Path

from torch import Tensor

from loomlet.config.model import ModelConfig
from loomlet.config.recipe import Download, Recipe
from loomlet.config.schema import Settings
from loomlet.data.corpus import Corpus, Pair
from loomlet.data.download import fetch
from loomlet.data.language import Languages, differ, main_language
from loomlet.data.parallel import Columns, choose_columns, language_code, read_pairs
from loomlet.data.text import suffix_of
from loomlet.data.vocabulary import learn_subwords, learn_words
from loomlet.errors import LoomletError
from loomlet.files import write_text
from loomlet.messages import duration, log
from loomlet.models.first_weights import initialise
from loomlet.runtime.choice import Choice
from loomlet.store.folder import Bundle, FolderConfig
from loomlet.store.opening import open_model
from loomlet.tasks import Scores, Task
from loomlet.tasks.translate import TranslationTask

from .adapting import adapting_recipe
from .auto import block_weights, workload
from .inheriting import origin_of
from .plan import OffTheClock, check_memory
from .presets import resolve
from .state import State

VOCABULARY_SAMPLE = 12_000_000  # bytes of text to learn subwords from


class TranslationPlan:
    @staticmethod
    def files(recipe: Recipe, folder: Path) -> list[Path]:
        return local_files(recipe.data + recipe.valid, folder)

    def __init__(
        self, asked: Recipe, settings: Settings | None, folder: Path, choice: Choice, off_the_clock: OffTheClock
    ) -> None:
        """With no `settings`, the recipe is already settled and the folder holds the model."""
        with off_the_clock():
            bundle = Bundle.open(folder) if settings is None else _start_of(asked.backbone) if asked.backbone else None
        data, remembered = local_files(asked.data, folder), bundle.config.columns if bundle else []
        train, valid, columns = open_corpora(asked, data, local_files(asked.valid, folder), remembered)
        if settings is None:
            assert bundle
            self.recipe = recipe = asked
        elif bundle:
            self.recipe = recipe = adapting_recipe(settings, bundle, train, choice.speed)
            bundle = _adapted(bundle, recipe, columns, _languages(data, columns, []))
        else:
            self.recipe = recipe = resolve(settings, train, choice.speed)
            bundle = new_bundle(recipe, train, columns, _languages(data, columns, list(valid)))
        self.task = task = TranslationTask(bundle, recipe, train, valid, folder / "checkpoint")
        self.network, self.tasks = bundle.network.to(choice.engine.device), dict[str, Task]({recipe.task: task})
        _, self.seconds = workload(recipe, len(bundle.target), task.train.count, task.train.target_tokens, choice.speed)

        log.info(f"Data: {task.train.count:,} training pairs, {task.valid.count:,} for validation.")
        empty = sum(each.empty for each in (train, valid, task.train, task.valid))
        if (long := task.train.too_long + task.valid.too_long) or empty:
            log.warning(f"Skipped pairs: {empty:,} with an empty side, {long:,} longer than {recipe.longest} tokens.")
        model = recipe.model
        log.info(
            f"Model ({recipe.backbone or recipe.preset}): {model.layers}+{model.decoder_layers} {_layers(model)}, "
            f"width {model.width}, {len(bundle.target):,} tokens in the vocabulary, "
            f"{bundle.network.size / 1e6:.1f} million parameters."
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


def open_corpora(
    recipe: Recipe, data: list[Path], valid: list[Path], remembered: list[Columns]
) -> tuple[Corpus, Corpus, Columns]:
    def survey(paths: list[Path], columns: Columns) -> Corpus:
        return Corpus.survey(lambda: read_pairs(paths, columns), " with ".join(map(str, paths)))

    asked = Columns(source=recipe.source, target=recipe.target, header=recipe.header, sheet=recipe.sheet)
    columns = choose_columns(data, asked, *remembered)
    train = survey(data, columns)
    if not valid:
        return *train.split(recipe.seed), columns
    return train, survey(valid, choose_columns(valid, asked, columns)), columns


def _start_of(name: str) -> Bundle:
    if not isinstance(bundle := (stored := open_model(name)).bundle, Bundle):
        raise LoomletError(f"{name} is not a translator. Give --from one that `train translate` wrote, or Marian's.")
    bundle.network.load_state_dict(stored.weights(), assign=True)
    return bundle


def _adapted(start: Bundle, recipe: Recipe, columns: Columns, named: Languages) -> Bundle:
    """The same weights, under the recipe's dropout and search."""
    own = start.config.languages
    if differ(own, named):
        raise LoomletError(
            f"{recipe.backbone} translates from {own[0]} to {own[1]}, and the data is from {named[0]} to {named[1]}. "
            "Give the source first, or choose columns with --source and --target."
        )
    changes = {"model": recipe.model, "decoding": recipe.decoding}
    table = {"source": columns.source, "target": columns.target, "header": columns.header} if columns.source else {}
    bundle = Bundle.blank(start.config.model_copy(update=changes | table), start.source, start.target)
    bundle.network.load_state_dict(start.network.state_dict(), assign=True)
    return bundle


def _languages(data: list[Path], columns: Columns, sample: list[Pair]) -> Languages:
    """As the columns or the files' suffixes name them, or else as they seem to be."""
    names = [columns.source, columns.target] if len(data) == 1 else [suffix_of(path) for path in data]
    source, target = (language_code(names[i]) or main_language([pair[i] for pair in sample]) for i in (0, 1))
    return source, target


def new_bundle(recipe: Recipe, corpus: Corpus, columns: Columns, languages: Languages) -> Bundle:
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
        languages=languages,
        carries=bool(recipe.augment.placeholders),
    )
    bundle = Bundle.blank(config, source, target)
    initialise(bundle.network, recipe.model, recipe.seed)
    return bundle


def _layers(model: ModelConfig) -> str:
    return f"{model.recurrent.upper()} layers" if model.recurrent else "Transformer blocks"


def _write_card(path: Path, state: State, bundle: Bundle, pairs: int, valid: Scores) -> None:
    """The card may be shared, so it names no file and quotes no text of the user's."""
    model, parameters = bundle.config.model, bundle.network.size
    write_text(path, f"""\
# A Loomlet translator

It has {model.layers} encoder and {model.decoder_layers} decoder {_layers(model)}, width {model.width}, \
with {parameters:,} parameters.
It was trained from {origin_of(state.recipe.backbone)} on {pairs:,} sentence pairs \
for {state.step:,} steps ({duration(state.loop_seconds)}), \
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
