"""A run on raw text: its recipe, its task and its model card."""

from pathlib import Path

from torch import Tensor

from loomlet.config.pretraining import PretrainingRecipe
from loomlet.config.schema import Settings
from loomlet.errors import LoomletError
from loomlet.files import write_text
from loomlet.messages import duration, log
from loomlet.runtime.choice import Choice
from loomlet.store.opening import open_model
from loomlet.store.stack_folder import open_stack, save_stack
from loomlet.tasks import Scores, Task
from loomlet.tasks.elmo import ElmoTask
from loomlet.tasks.lm import LanguageTask
from loomlet.tasks.masked_lm import MaskedTask

from ..costs import BYTES_A_TOKEN, text_workload
from ..inheriting import origin_of
from ..plan import OffTheClock
from ..state import State
from .auto import Amount, resolve_pretraining, warn_of_idle_settings
from .first_model import new_bundle, start_from
from .material import given_text, opening_of, surveyed, text_files, watched

PREPARED = 3  # times the text that a budget in minutes can train on, at most
ALWAYS_PREPARED = 2e6  # tokens
TASKS: dict[str, type[LanguageTask | MaskedTask | ElmoTask]] = {
    "lm": LanguageTask,
    "masked-lm": MaskedTask,
    "elmo": ElmoTask,
}


class PretrainingPlan:
    @staticmethod
    def files(recipe: PretrainingRecipe, folder: Path) -> list[Path]:
        return text_files(recipe.data + recipe.valid, folder)

    def __init__(self, asked: PretrainingRecipe, settings: Settings | None, folder: Path, choice: Choice,
                 off_the_clock: OffTheClock) -> None:  # fmt: skip
        """With no `settings`, the recipe is already settled and the folder holds the model."""
        stored, scratch = None, folder / "checkpoint"
        if settings is not None and (name := asked.backbone or asked.tokenizer.borrowed):
            with off_the_clock():
                stored = open_model(name)
        start = start_from(stored, asked) if stored else None
        text = surveyed(asked, folder, hold_out=not asked.valid)
        amount = Amount(text.size * text.bytes_a_character, text.count, text.bytes_a_character)
        if settings is None:
            self.recipe, self.bundle = asked, open_stack(folder)
        else:
            self.recipe = resolve_pretraining(settings, amount, choice.speed, start)
            warn_of_idle_settings(self.recipe)
            self.bundle = new_bundle(self.recipe, text, stored)
        recipe, model, self.network = self.recipe, self.recipe.model, self.bundle.network.to(choice.engine.device)
        total, _ = text_workload(recipe, amount.tokens, choice.speed)
        share = min(1.0, max(PREPARED * total, ALWAYS_PREPARED) / amount.tokens) if recipe.budget.minutes else 1.0
        if share < 1:
            log.info(f"The budget is too short for all the text, so {share:.1%} of it, from all over, is prepared.")

        valid = given_text(recipe, folder) if recipe.valid else text.held_out()
        most = (recipe.validation.most_tokens or 0) * BYTES_A_TOKEN / text.bytes_a_character
        read = opening_of(valid, int(most))
        if recipe.valid and sum(map(len, read)) == int(most):
            log.info(f"Validation reads the first {int(most):,} characters of its text. `evaluate` reads them all.")
        self.task = task = TASKS[recipe.task](self.bundle, recipe, watched(text.training(share), read), read, scratch)
        if not task.train.count or not task.validation_tokens:
            raise LoomletError(
                f"The {'validation' if task.train.count else 'training'} data has no text. Check its path."
            )
        self.tasks = dict[str, Task]({recipe.task: task})
        _, self.seconds = text_workload(recipe, task.epoch_tokens, choice.speed)
        log.info(f"Data: {task.epoch_tokens:,} tokens to train on. Documents: {text.count:,}.")
        log.info(
            f"Model ({recipe.backbone or recipe.preset}): {model.layers} layers, width {model.width}, "
            f"{self._vocab_size:,} tokens in the vocabulary, "
            f"{self.network.size / 1e6:.1f} million parameters."
        )

    @property
    def _vocab_size(self) -> int:
        config = self.bundle.config
        return len(config.heads["elmo"].labels) if config.words else config.vocab_size

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        save_stack(self.bundle, folder, weights)

    def conclude(self, folder: Path, state: State, scores: dict[str, Scores]) -> Scores:
        """The card may be shared, so it names no file and quotes no text of the user's."""
        (valid,), recipe = scores.values(), self.recipe
        figures = {key: f"{value:.2f}" for key, value in valid.items() if isinstance(value, float)}
        use = "generate THIS_FOLDER Once" if recipe.task == "lm" else "embed THIS_FOLDER text.txt --out vectors.npy"
        write_text(folder / "README.md", f"""\
# A Loomlet model, from `train {recipe.task}`

It has {recipe.model.layers} layers, width {recipe.model.width}, with {self.network.size:,} parameters.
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
