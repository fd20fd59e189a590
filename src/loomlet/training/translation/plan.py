"""A translator's run: its recipe, its task and its model card."""

from itertools import islice
from pathlib import Path

from torch import Tensor

from loomlet.config.model import ModelConfig
from loomlet.config.recipe import Recipe
from loomlet.config.schema import Settings
from loomlet.data.language import check_direction
from loomlet.files import write_text
from loomlet.messages import duration, log
from loomlet.runtime.choice import Choice
from loomlet.store.folder import Bundle
from loomlet.tasks import Scores, Task
from loomlet.tasks.translate import TranslationTask

from ..costs import translation_workload
from ..inheriting import origin_of
from ..plan import OffTheClock
from ..state import State
from .adapting import adapting_recipe
from .first_model import adapted, new_bundle, start_from
from .material import languages_of, local_files, open_corpora
from .presets import resolve


class TranslationPlan:
    @staticmethod
    def files(recipe: Recipe, folder: Path) -> list[Path]:
        return local_files(recipe.data + recipe.valid, folder)

    def __init__(
        self, asked: Recipe, settings: Settings | None, folder: Path, choice: Choice, off_the_clock: OffTheClock
    ) -> None:
        """With no `settings`, the recipe is already settled and the folder holds the model."""
        with off_the_clock():
            bundle = Bundle.open(folder) if settings is None else start_from(asked.backbone) if asked.backbone else None
        data, remembered = local_files(asked.data, folder), bundle.config.columns if bundle else []
        given = local_files(asked.valid, folder)
        train, valid, columns = open_corpora(asked, data, given, remembered)
        sample = islice(train, 1000) if given else valid  # of what is trained on
        if settings is None:
            assert bundle
            self.recipe = recipe = asked
        elif bundle:
            self.recipe = recipe = adapting_recipe(settings, bundle, train, choice.speed)
            bundle = adapted(bundle, recipe, columns, languages_of(data, columns, []))
            check_direction(bundle.config.languages, list(sample))
        else:
            self.recipe = recipe = resolve(settings, train, choice.speed)
            bundle = new_bundle(recipe, train, columns, languages_of(data, columns, list(sample)))
        if settings is not None and given and languages_of(given, columns, []) != bundle.config.languages:
            check_direction(bundle.config.languages, list(valid))
        self.task = task = TranslationTask(bundle, recipe, train, valid, folder / "checkpoint")
        self.network, self.tasks = bundle.network.to(choice.engine.device), dict[str, Task]({recipe.task: task})
        pairs, tokens = task.train.count, task.train.target_tokens
        _, self.seconds = translation_workload(recipe, len(bundle.target), pairs, tokens, choice.speed)

        log.info(f"Data: {pairs:,} training pairs, {task.valid.count:,} for validation.")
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
