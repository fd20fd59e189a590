"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Model = Annotated[str, Argument(help="A folder that `train` wrote, a Hugging Face folder, or a name on the hub.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda|mps", help="Where to compute.")]
Precision = Annotated[str | None, Option(metavar="auto|int8|int16|bf16|fp32", help="Of the matrix products.")]
Threads = Annotated[int | None, Option(help="By default, one for each core that this process may use.")]
Minutes = Annotated[float | None, Option(help="The wall time of the whole command.")]
Epochs = Annotated[int | None, Option(help="Passes over the data, from the start of the run.")]
Steps = Annotated[int | None, Option(help="Updates, from the start of the run.")]
Beam = Annotated[int | None, Option(min=1, max=64, help="The width of the search; 1 is greedy. By default 4.")]
Glossary = Annotated[Path | None, Option(help="A table of terms, and the translations that they must get.")]
Source = Annotated[str | None, Option(metavar="COLUMN", help="A table's source column, by name or number.")]
Target = Annotated[str | None, Option(metavar="COLUMN", help="A table's target column.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether a table's first row names its columns.")]
Sheet = Annotated[str | None, Option(help="Which sheet of a workbook.")]
Task = Annotated[str | None, Option(metavar="NAME", help="Which of the model's heads. By default, its first.")]
Text = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="The text's column, by name or number; twice for a pair.")
]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column of labels, scores or answers.")]
Choice = Annotated[list[str] | None, Option(metavar="COLUMN", help="A column of choices; once for each.")]
Documents = Annotated[str | None, Option(metavar="file|paragraph|line", help="What one document is.")]
Abstain = Annotated[
    float | None, Option(metavar="MARGIN", help="Give no answer where that beats the best one by this much; try 0.")
]
