"""A run on raw text: its documents, vocabulary, first weights and model card."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tokenizers import Tokenizer
from torch import Tensor

from loomlet.config.heads import HeadConfig, StackConfig
from loomlet.config.pretraining import Keep, PretrainingRecipe
from loomlet.config.schema import Settings
from loomlet.config.words import WordsConfig
from loomlet.data.columns import Layout
from loomlet.data.documents import files_in, has_table, no_text, stream_documents
from loomlet.data.pretrained import Pretrained
from loomlet.data.raw_text import Piece, RawText, joined
from loomlet.data.text_vocabularies import learn_bytes, learn_word_pieces
from loomlet.data.vocabulary import Vocabulary
from loomlet.data.words import MARKER, count_words, spelt_words
from loomlet.errors import LoomletError
from loomlet.files import write_text
from loomlet.messages import duration, log
from loomlet.models.elmo import SYMBOLS
from loomlet.models.first_weights import initialise, initialise_stack
from loomlet.models.single import SingleStack
from loomlet.runtime.choice import Choice
from loomlet.store.bundles import StackBundle, Stored
from loomlet.store.opening import open_model
from loomlet.store.stack_folder import open_stack, save_stack
from loomlet.tasks import Scores, Task
from loomlet.tasks.elmo import ElmoTask
from loomlet.tasks.lm import LanguageTask
from loomlet.tasks.masked_lm import MaskedTask

from ..auto import BYTES_A_TOKEN
from ..inheriting import inherit, origin_of
from ..plan import OffTheClock, check_memory
from ..state import State
from .presets import Amount, Start, block_weights, resolve_pretraining, workload

SAMPLE_A_TOKEN = 1000  # characters of text to learn a vocabulary from, for each token of it
PREPARED = 3  # times the text that a budget in minutes can train on, at most
TASKS: dict[str, type[LanguageTask | MaskedTask | ElmoTask]] = {
    "lm": LanguageTask,
    "masked-lm": MaskedTask,
    "elmo": ElmoTask,
}
HEADS = {
    "lm": HeadConfig(kind="lm"),
    "masked_lm": HeadConfig(kind="masked_lm"),
    "next_sentence": HeadConfig(kind="next_sentence", labels=("is_next", "not_next"), hidden="tanh"),
}


class PretrainingPlan:
    @staticmethod
    def files(recipe: PretrainingRecipe, folder: Path) -> list[Path]:
        return _files(recipe.data + recipe.valid, folder)

    def __init__(self, asked: PretrainingRecipe, settings: Settings | None, folder: Path, choice: Choice,
                 off_the_clock: OffTheClock) -> None:  # fmt: skip
        """With no `settings`, the recipe is already settled and the folder holds the model."""
        stored, scratch = None, folder / "checkpoint"
        if settings is not None and (name := asked.backbone or asked.tokenizer.borrowed):
            with off_the_clock():
                stored = open_model(name)
        start = _start(stored, asked) if stored else None
        text = surveyed(asked, folder, hold_out=not asked.valid)
        amount, share = Amount(text.size * text.bytes_a_character, text.count), 1.0
        if settings is None:
            self.recipe, self.bundle = asked, open_stack(folder)
        else:
            self.recipe = resolve_pretraining(settings, amount, choice.speed, start)
            self.bundle = (
                _new_elmo(self.recipe, text) if asked.task == "elmo" else _new_bundle(self.recipe, text, stored)
            )
        recipe, model, self.network = self.recipe, self.recipe.model, self.bundle.network.to(choice.engine.device)
        total, _ = workload(recipe, amount.tokens, choice.speed)
        if recipe.budget.minutes and (share := min(1.0, PREPARED * total / amount.tokens)) < 1:
            log.info(f"The budget is too short for all the text, so {share:.1%} of it, from all over, is prepared.")

        valid = _given(recipe, folder) if recipe.valid else text.held_out()
        most = (recipe.validation.most_tokens or 0) * BYTES_A_TOKEN / text.bytes_a_character
        self.task = task = TASKS[recipe.task](
            self.bundle, recipe, text.training(share), _first(valid, int(most)), scratch
        )
        if not task.train.count or not task.validation_tokens:
            raise LoomletError(
                f"The {'validation' if task.train.count else 'training'} data has no text. Check its path."
            )
        self.tasks = dict[str, Task]({recipe.task: task})
        _, self.seconds = workload(recipe, task.epoch_tokens, choice.speed)
        log.info(f"Data: {task.epoch_tokens:,} tokens to train on. Documents: {text.count:,}.")
        log.info(
            f"Model ({recipe.backbone or recipe.preset}): {model.layers} layers, width {model.width}, "
            f"{self._vocab_size:,} tokens in the vocabulary, "
            f"{self._parameters / 1e6:.1f} million parameters."
        )

    @property
    def _vocab_size(self) -> int:
        config = self.bundle.config
        return len(config.heads["elmo"].labels) if config.words else config.vocab_size

    @property
    def _parameters(self) -> int:
        return sum(weight.numel() for weight in self.network.parameters())

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        save_stack(self.bundle, folder, weights)

    def conclude(self, folder: Path, state: State, scores: dict[str, Scores]) -> Scores:
        """The card may be shared, so it names no file and quotes no text of the user's."""
        (valid,), recipe = scores.values(), self.recipe
        figures = {key: f"{value:.2f}" for key, value in valid.items() if isinstance(value, float)}
        use = "generate THIS_FOLDER Once" if recipe.task == "lm" else "embed THIS_FOLDER text.txt --out vectors.npy"
        write_text(folder / "README.md", f"""\
# A Loomlet model, from `train {recipe.task}`

It has {recipe.model.layers} layers, width {recipe.model.width}, with {self._parameters:,} parameters.
It was trained from {origin_of(recipe.backbone)} on a text of {self.task.epoch_tokens:,} tokens, parts of which it \
can repeat, for {state.step:,} steps ({duration(state.loop_seconds)}). \
These are the weights of step {state.best_step:,}.

```sh
loomlet {use}
loomlet train classify labelled.csv --from THIS_FOLDER --out classifier
```

| {" | ".join(figures)} |
{"|---" * len(figures)}|
| {" | ".join(figures.values())} |

These scores are on the validation text, which helped to choose the weights.

![Loss and learning rate](curves.png)

`recipe.yaml` has every setting. `checkpoint/` serves only `loomlet resume`, and can be left out of a copy.
""")  # fmt: skip
        return valid


def _files(entries: tuple[str, ...], folder: Path) -> list[Path]:
    """A relative path is of a DataFrame's copy, inside the run's own folder."""
    return list(files_in(folder / entry for entry in entries))


def _layout(recipe: PretrainingRecipe) -> Layout:
    return Layout(text=recipe.text, header=recipe.header, sheet=recipe.sheet)


def surveyed(recipe: PretrainingRecipe, folder: Path, hold_out: bool) -> RawText:
    paths, layout = _files(recipe.data, folder), _layout(recipe)
    text = RawText(
        lambda: stream_documents(paths, recipe.documents, "file", layout),
        recipe.keep, recipe.seed, hold_out, folder / "checkpoint",
    )  # fmt: skip
    if text.duplicates or text.filtered:
        filtered = f", {text.filtered:,} by the settings under `keep`" * (recipe.keep != Keep())
        log.info(f"Dropped documents: {text.duplicates:,} duplicates{filtered}.")
    if not text.count and text.filtered:
        raise LoomletError("No document passes the settings under `keep`. Loosen them.")
    if not text.count:
        raise no_text([Path(entry) for entry in recipe.data])
    return text


def _given(recipe: PretrainingRecipe, folder: Path) -> Iterator[Piece]:
    """The validation files. Column options that a training table needs do not make plain text a table."""
    paths = _files(recipe.valid, folder)
    layout = _layout(recipe) if has_table(paths) or not has_table(_files(recipe.data, folder)) else Layout()
    for number, document in enumerate(stream_documents(paths, recipe.documents, "file", layout)):
        yield from (Piece(number, text) for text in document)


def _first(text: Iterable[Piece], characters: int) -> list[str]:
    found = []
    for piece in text:
        found.append(piece._replace(text=piece.text[:characters]))
        if (characters := characters - len(piece.text)) <= 0:
            break
    return list(filter(str.strip, joined(found)))


def _start(stored: Stored, recipe: PretrainingRecipe) -> Start:
    name, bundle, writes = recipe.backbone or recipe.tokenizer.borrowed, stored.bundle, recipe.task == "lm"
    if not isinstance(bundle, StackBundle) or bundle.config.causal != writes or bundle.config.words:
        cause, example = ("write text", "GPT-2") if writes else ("fill in hidden words", "BERT")
        raise LoomletError(f"{name} cannot {cause}. For `{recipe.task}`, give a model such as {example}.")
    size = bundle.config.vocab_size + (writes and bundle.vocabulary.end is None)
    if not recipe.backbone:
        return Start(size)
    return Start(size, bundle.config.model, "next_sentence" in bundle.config.heads)


def _new_bundle(recipe: PretrainingRecipe, text: RawText, stored: Stored | None) -> StackBundle:
    writes, old = recipe.task == "lm", stored and stored.bundle
    check_memory(block_weights(recipe.model))
    size = recipe.tokenizer.vocab_size
    vocabulary = _with_end(old.vocabulary, size - 1, writes) if isinstance(old, StackBundle) else _learnt(recipe, text)
    names = ["lm"] if writes else ["masked_lm", "next_sentence"][: 1 + recipe.masking.next_sentence]
    config = StackConfig(
        model=recipe.model,
        causal=writes,
        vocab_size=size if old or recipe.preset != "auto" else len(vocabulary),  # a paper's table keeps its size
        heads={name: HEADS[name] for name in names},
    )
    bundle = StackBundle(config, SingleStack(config), vocabulary)
    if recipe.backbone and stored and isinstance(old, StackBundle):
        inherit(bundle, stored, {name: name for name in names if name in old.config.heads}, recipe.seed)
    else:
        initialise_stack(bundle.network, recipe.model, recipe.seed, waves=recipe.preset == "auto")
    return bundle


def _new_elmo(recipe: PretrainingRecipe, text: RawText) -> StackBundle:
    """Any word can be read. Those that it learns to predict are the commonest of the ones that recur."""
    size, weights = recipe.tokenizer.vocab_size, block_weights(recipe.model, recipe.elmo)
    check_memory(weights + size * recipe.model.width // 2)
    counts, _ = count_words((piece.text for piece in text.training(SAMPLE_A_TOKEN * size / text.size)), size)
    head = HeadConfig(
        kind="elmo", labels=tuple(word for word, count in counts.items() if count > 1), window=recipe.batch.max_length
    )
    words = WordsConfig(elmo=recipe.elmo, marker=MARKER)
    config = StackConfig(model=recipe.model, causal=False, vocab_size=SYMBOLS, heads={"elmo": head}, words=words)
    bundle = StackBundle(config, SingleStack(config), spelt_words())
    initialise(bundle.network, recipe.model, recipe.seed)
    bundle.network.table("input").data *= recipe.model.width**0.5
    return bundle


def _with_end(vocabulary: Vocabulary, spare: int, writes: bool) -> Vocabulary:
    """A model that writes and has no token for a text's end gets the `spare` one."""
    end = spare if writes and vocabulary.end is None else vocabulary.end
    start = end if vocabulary.start is None else vocabulary.start
    return Pretrained(Tokenizer.from_str(vocabulary.definition), start, end, vocabulary.mask)


def _learnt(recipe: PretrainingRecipe, text: RawText) -> Vocabulary:
    size = recipe.tokenizer.vocab_size
    sample = [piece.text for piece in text.training(SAMPLE_A_TOKEN * size / text.size)]
    return (
        learn_bytes(sample, size)
        if recipe.task == "lm"
        else learn_word_pieces(sample, size, recipe.tokenizer.lowercase)
    )
