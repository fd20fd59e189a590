"""A recipe for fine-tuning a single stack, on one task or on several together."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeFloat, StringConstraints, model_validator

from .model import Share
from .recipe import Training
from .schema import Section

Kind = Literal["classify", "similarity", "rank", "choose", "tag", "answer"]
TUNING_TASKS = get_args(Kind)
TaskName = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,60}$")]  # it goes into names of tensors and files


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class ColumnOptions(Section):
    text: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    label: str | None = None
    choice: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    header: bool | None = None
    sheet: str | None = None


class DataFile(ColumnOptions):
    """A file whose columns differ from its task's."""

    path: str


class TaskConfig(ColumnOptions):
    task: Kind | None = None
    data: tuple[str | DataFile, ...] = ()
    valid: tuple[str | DataFile, ...] = ()
    head_dropout: Share = 0.1


class Dropouts(Section):
    """The backbone's own, unless set."""

    dropout: Share | None = None
    attention_dropout: Share | None = None


class TuningLoss(Section):
    language_model: NonNegativeFloat = 0.5  # λ, the weight of a causal model's next-token loss on a task's own text


class TuningRecipe(Training, TaskConfig):
    model_config = ConfigDict(serialize_by_alias=True)

    backbone: str | None = Field(None, alias="from")
    tasks: dict[TaskName, TaskConfig] = Field(default_factory=dict)
    name: TaskName | None = None  # of a lone task's head
    preset: Literal["auto"] = "auto"
    pair_head: Literal["linear", "san"] = "linear"
    pooling: Literal["auto", "token"] = "auto"  # auto: a model of sentence meaning keeps its mean over the tokens
    model: Dropouts = Dropouts()
    loss: TuningLoss = TuningLoss()

    @model_validator(mode="after")
    def _one_task_or_named_ones(self) -> Self:
        if self.tasks and (
            own := [key for key in TaskConfig.model_fields if getattr(self, key) != getattr(_UNSET, key)]
        ):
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
        return self

    @property
    def named_tasks(self) -> dict[str, TaskConfig]:
        return self.tasks or {self.name or str(self.task): self}


_UNSET = TaskConfig()
