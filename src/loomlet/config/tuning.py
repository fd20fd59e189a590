"""A recipe for fine-tuning a single stack, on one task or on several together."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, field

from .recipe import Training
from .schema import NonNegativeFloat, Section, Share

Kind = Literal["classify", "similarity", "rank", "choose", "tag", "answer"]
TUNING_TASKS = get_args(Kind)
HEAD_DROPOUT = 0.1
# It goes into names of tensors and files.
TaskName = Annotated[str, Meta(pattern=r"^[\w-]{1,60}\Z", description="Use up to 60 letters, digits, - and _")]


class ColumnOptions(Section, frozen=True):
    text: tuple[str, ...] = ()
    label: str | None = None
    choice: tuple[str, ...] = ()
    header: bool | None = None
    sheet: str | None = None


class DataFile(ColumnOptions, frozen=True, kw_only=True):
    """A file whose columns differ from its task's."""

    path: str


class TaskConfig(ColumnOptions, frozen=True):
    task: Kind | None = None
    data: tuple[str | DataFile, ...] = ()
    valid: tuple[str | DataFile, ...] = ()
    head_dropout: Share = HEAD_DROPOUT


class Dropouts(Section, frozen=True):
    """The backbone's own, unless set."""

    dropout: Share | None = None
    attention_dropout: Share | None = None


class TuningLoss(Section, frozen=True):
    language_model: NonNegativeFloat = 0.5  # λ, the weight of a causal model's next-token loss on a task's own text


class TextTraining(Training, frozen=True):
    """With the settings of `ColumnOptions`. A Struct cannot take its fields from two bases."""

    text: tuple[str, ...] = ()
    label: str | None = None
    choice: tuple[str, ...] = ()
    header: bool | None = None
    sheet: str | None = None


class TuningRecipe(TextTraining, frozen=True):
    task: Kind | None = None  # this and the next three are a lone task's
    data: tuple[str | DataFile, ...] = ()
    valid: tuple[str | DataFile, ...] = ()
    head_dropout: Share = HEAD_DROPOUT

    backbone: str | None = field(default=None, name="from")
    tasks: dict[TaskName, TaskConfig] = field(default_factory=dict)
    name: TaskName | None = None  # of a lone task's head
    preset: Literal["auto"] = "auto"
    pair_head: Literal["linear", "san"] = "linear"
    pooling: Literal["auto", "token"] = "auto"  # auto: a model of sentence meaning keeps its mean over the tokens
    model: Dropouts = Dropouts()
    loss: TuningLoss = TuningLoss()

    def __post_init__(self) -> None:
        if self.tasks and (own := TaskConfig().differences(self)):
            raise ValueError(f"This recipe has `tasks`, so `{own[0]}` belongs inside each of them.")
        if not self.task and not self.tasks:
            raise ValueError("There is no task. In a recipe of your own, give `task:`, or name several under `tasks:`.")
        for name, task in self.named_tasks.items():
            if not task.task:
                raise ValueError(f"Say what kind of task {name} is, with `task:` and one of {', '.join(TUNING_TASKS)}.")
            if self.tasks and not task.data:
                raise ValueError(f"The task {name} has no `data`.")
        if self.batch.max_length < 16:
            raise ValueError(f"batch.max_length={self.batch.max_length} leaves no room for text. Give 16 or more.")

    @property
    def named_tasks(self) -> dict[str, TaskConfig]:
        own = TaskConfig(**{key: getattr(self, key) for key in TaskConfig.__struct_fields__})
        return self.tasks or {self.name or str(self.task): own}
