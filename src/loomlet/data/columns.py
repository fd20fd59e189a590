"""Which row of a table is its header, and which columns hold the texts and the label."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import replace
from functools import partial
from pathlib import Path
from unicodedata import normalize

from msgspec import Struct

from loomlet.config.heads import Columns
from loomlet.data.ordinals import following, in_order
from loomlet.data.squad import squad_table
from loomlet.data.table_formats import Row, fold, listed
from loomlet.data.tables import WORKBOOKS, HeaderTest, Table, arriving_table, open_table
from loomlet.data.text import suffix_of
from loomlet.errors import LoomletError
from loomlet.messages import log

# What headers are made of, as patterns for a folded name.
TEXT = "text|sentence|review|comment|message|content|body|tweet|utterance|document|description|input|query|question"
FIRST = r"(sentence|text|question|sent|s)-?[1a]|#1-string|premise|question|query"
SECOND = (
    r"(sentence|text|question|sent|s)-?[2b]|#2-string|hypothesis|text-pair|"
    "context|passage|paragraph|sentence|candidate|document"
)
LABEL = (
    r"(.*[-.])?(labels?|class|category|target|sentiment|intent|topic|score|similarity|rating|quality|judgment)|"
    r"answers?([-.]text)?|answer-?(key|right.*)|correct(-.*)?|gold"
)
CHOICE = r"(.*[-.])?(choices|options|endings)|.*(choice|option|ending|quiz)-?(\d+|[a-h])|[a-h]"
AFTERTHOUGHT = r"((answer|correct)-)?(explanation|rationale|justification|feedback|solution)s?"
BOOKKEEPING = r"(.*[-.])?(id|idx|index|key)|prediction(-\d+)?|confidence(-\d+)?"


class Layout(Struct, frozen=True, kw_only=True):
    """What the user has said about a table. The rest is settled from the table itself."""

    text: tuple[str, ...] = ()  # each a column's name, or its number from 1
    label: str | None = None
    choice: tuple[str, ...] = ()
    header: bool | None = None
    sheet: str | None = None


class Needs(Struct, frozen=True, kw_only=True):
    """What a task reads from a table."""

    texts: tuple[int, ...] = (1,)  # how many it can take, the usual number first
    labelled: bool = False
    is_label: Callable[[str], bool] = lambda cell: False  # whether a cell is plainly one
    classes: bool = False  # its labels are names, and so no column of fractions holds them
    choices: bool = False  # the texts are joined into one context, and choices follow it
    short_first: bool = False  # of a pair that its names do not order, as a question is
    query_first: bool = False  # likewise, but only if its values repeat and the other's do not
    every_column: bool = True  # even one that JSON Lines first have far down, at the cost of a second reading
    remembered: Columns | None = None  # used for a table of the same layout
    learnt: frozenset[tuple[str, ...]] = frozenset()  # the names of the text columns that each head was trained on


class Chosen(Struct, frozen=True):
    table: Table
    text: list[int]
    label: int | None = None
    choice: tuple[int, ...] = ()

    def texts(self, row: Row) -> tuple[str, ...]:
        texts, choices = ([row.cells[index] for index in columns] for columns in (self.text, self.choice))
        if not choices:
            return tuple(texts)
        return " ".join(filter(None, texts)), *(choices if choices[1:] else listed(choices[0]) or choices)

    @property
    def left_choices(self) -> list[int]:
        return _further_choices(self.table, self.choice, [*self.text, self.label])

    def columns(self) -> Columns:
        """What a model remembers of a labelled table."""
        name, header = self.table.label, bool(self.table.names)
        text, choice = (tuple(map(name, columns)) for columns in (self.text, self.choice))
        return Columns(
            text=text,
            label=name(self.label or 0),
            choice=choice,
            header=header,
            width=self.table.width,
            leaves_choices=bool(self.left_choices),
        )

    def announce(self) -> None:
        table = self.table
        text = " and ".join(map(table.label, self.text))
        label = "" if self.label is None else f", and the label in column {table.label(self.label)}"
        label = f", the choices in {' and '.join(map(table.label, self.choice))}" * bool(self.choice) + label
        header = "" if table.names else " The first row is data."
        log.info(f"{table.path.name}: the text is in column{'s' * (len(self.text) > 1)} {text}{label}.{header}")


def open_columns(path: Path, layout: Layout, needs: Needs, lines: Iterator[str] | None = None) -> Chosen:
    """Open a table, or one that is still arriving as `lines`, and find what the task needs in it."""
    if needs.remembered and not (layout.text or layout.choice or lines) and (chosen := _recalled(path, layout, needs)):
        return chosen
    if layout.choice and not needs.choices:
        raise LoomletError("--choice is for the task `choose`. Leave it out.")
    if layout.text and len(layout.text) not in needs.texts and not needs.choices:
        takes = " or ".join(("one text", "two texts")[count - 1] for count in needs.texts)
        raise LoomletError(f"This task reads {takes}, not {len(layout.text)}. Give --text once for each.")
    if layout.sheet and suffix_of(path) not in WORKBOOKS:
        raise LoomletError(f"{path} is not a workbook, so it has no sheets. Leave --sheet out.")
    header: bool | HeaderTest = partial(_is_header, layout, needs) if layout.header is None else layout.header
    if lines:
        table = arriving_table(path, lines, header)
    else:
        table = squad_table(path) or open_table(path, header=header, sheet=layout.sheet, all_keys=needs.every_column)
    text = [_find(table, column, "--text") for column in layout.text] or _learnt_columns(table, needs)
    label = _find(table, layout.label, "--label") if layout.label else None
    if label is None and needs.labelled:
        label = _remembered_label(table, text, needs.remembered)
    if label in text:
        raise LoomletError(f"--text and --label are the same column of {path}. Pick from: {table.describe()}.")
    known = needs.remembered
    recalled = known.choice if known and known.header and all(map(table.find, known.choice)) else ()
    choice = _choice_columns(table, layout.choice or recalled, [*text, label]) if needs.choices else []
    if known and not (layout.choice or known.leaves_choices):
        choice += _further_choices(table, choice, [*text, label])
    text = text or (_context_columns(table, [label, *choice]) if choice else _text_columns(table, label, needs))
    label = _label_column(table, text + choice, needs) if needs.labelled and label is None else label
    return Chosen(table, text, label, tuple(choice))


def _recalled(path: Path, layout: Layout, needs: Needs) -> Chosen | None:
    """The table by the remembered columns, if it has the same names, or with no header the same width."""
    known, needs = needs.remembered, replace(needs, remembered=None)
    assert known
    label = layout.label or (known.label if needs.labelled else None)
    with suppress(LoomletError):
        chosen = open_columns(path, replace(layout, text=known.text, choice=known.choice, label=label), needs)
        if known.header and list(map(fold, chosen.columns().text)) != list(map(fold, known.text)):
            return None  # a name such as 1 was taken for a number
        if bool(chosen.table.names) == known.header and (known.header or chosen.table.width == known.width):
            return chosen if known.leaves_choices else replace(chosen, choice=(*chosen.choice, *chosen.left_choices))
    return None


def _learnt_columns(table: Table, needs: Needs) -> list[int]:
    has = set(map(fold, table.names or []))
    found = {tuple(_find(table, x, "--text") for x in names) for names in needs.learnt if has >= set(map(fold, names))}
    if len(found) > 1:
        raise LoomletError(f"These tasks were trained on different columns of {table.path}. Ask them apart.")
    return list(found.pop()) if found else []


def _remembered_label(table: Table, text: list[int], known: Columns | None) -> int | None:
    """It keeps its name, though the text's column may have another."""
    found = _named(table, _free(table, [*text]), re.escape(fold(known.label))) if known and known.header else []
    return found[0] if len(found) == 1 else None


def as_number(cell: str) -> float | None:
    """A finite number, with a decimal point or a decimal comma."""
    cell = normalize("NFKC", cell).replace("−", "-")
    plain = re.fullmatch(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d\d?)?", cell)
    return float(cell.replace(",", ".")) if plain else None


def _is_header(layout: Layout, needs: Needs, rows: list[list[str]], index: int) -> bool:
    cells, names = [cell for cell in rows[index] if cell], [fold(cell) for cell in rows[index]]
    if named := [name for name in (*layout.text, *layout.choice, layout.label) if name and not name.isdecimal()]:
        if all(fold(name) in names for name in named):
            return True
        if any(fold(named[0]) in map(fold, row) for row in rows):
            return fold(named[0]) in names
    known, known_below = (sum(map(_is_usual_name, row)) for row in [*rows[index : index + 2], []][:2])
    under = dict(zip(names, rows[index + 1] if rows[index + 1 :] else [], strict=False))
    numbered = re.search(r"\d", under.get("id", "") + under.get("timestamp", ""))
    # In a plain header, the other names may be years or long questions.
    is_plain = numbered or sum(name.isalnum() and _is_usual_name(name) for name in names) >= 2
    if not is_plain and any(len(cell) > 60 or needs.is_label(cell) or as_number(cell) is not None for cell in cells):
        return False
    if known == len(cells):  # but a label above it, which unlike a title recurs, shows that the data has begun
        above = set(enumerate(rows[index - 1] if index else []))
        return not any(cell and (at, cell) in above for row in rows[index + 1 :] for at, cell in enumerate(row))
    if known_below >= max(2, len(cells)):  # this row names groups of columns
        return False
    # Otherwise a header is wider than any title above it, spans the row below, and is unlike the values under it.
    widths = [sum(map(bool, row)) for row in rows]
    if len(cells) < min(2, max(widths)) or len(cells) <= max(widths[:index], default=0):
        return False
    below = [row for row in rows[index + 1 :] if row != rows[index]]
    columns = [
        (name, [cell for row in below for cell in row[at : at + 1] if cell]) for at, name in enumerate(rows[index])
    ]
    if any(name in values for name, values in columns) or 2 * len(cells) <= max(widths[index : index + 2]):
        return False
    words = 1 if len(cells) == 1 else 3
    namelike = all(len(cell.split()) <= words and cell[-1] not in ".!?。！？" for cell in cells)
    return bool(known) or (namelike and any(_unlike(name, values, needs) for name, values in columns))


def _is_usual_name(cell: str) -> bool:
    return bool(re.fullmatch(f"{TEXT}|{FIRST}|{SECOND}|{LABEL}|id|timestamp", fold(cell)))


def _unlike(name: str, values: list[str], needs: Needs) -> bool:
    """Whether most values are labels, numbers, or much longer than the name."""
    differing = sum(needs.is_label(cell) or as_number(cell) is not None or len(cell) > 2 * len(name) for cell in values)
    return 2 * differing > len(values)


def _find(table: Table, column: str, option: str) -> int:
    nested = [index for index, name in enumerate(table.names or []) if fold(name).endswith(f".{fold(column)}")]
    return table.only(table.find(column) or nested, column, option)


def _named(table: Table, columns: list[int], pattern: str) -> list[int]:
    return [index for index in columns if table.names and re.fullmatch(pattern, fold(table.names[index]))]


def _mostly(table: Table, columns: list[int], test: Callable[[str], object]) -> list[int]:
    """The columns in which more than half of the filled cells pass."""
    return [i for i in columns if sum(1 if test(row[i]) else -1 for row in table.sample if row[i]) > 0]


def _free(table: Table, taken: list[int | None]) -> list[int]:
    columns = [index for index in range(table.width) if index not in taken]
    return [index for index in columns if index not in _named(table, columns, BOOKKEEPING)]


def _text_columns(table: Table, label: int | None, needs: Needs) -> list[int]:
    free = _free(table, [label])
    labels = _named(table, free, LABEL) + _mostly(table, free, needs.is_label)
    plain_label = label is not None or _named(table, free, "label") or _mostly(table, free, needs.is_label)
    answers = _mostly(table, _named(table, free, "answer"), lambda cell: " " in cell) if plain_label else []
    free = [index for index in free if index not in labels] or ([] if needs.labelled else free)
    first, second = _named(table, free, FIRST), _named(table, free, SECOND) or answers
    if 2 in needs.texts and len(first) == len(second) == 1:
        return first + second
    lettered = [index for index in free if table.has_letters(index)]
    prose = _mostly(table, lettered, lambda cell: " " in cell or (len(cell) > 8 and not cell.isascii()))
    for found in _named(table, free, "text"), _named(table, free, rf"(.*[-.])?({TEXT})"), prose, lettered, free:
        if len(found) == needs.texts[0]:
            if not table.names and (known := needs.remembered) and not known.header:
                return sorted(found, reverse=int(known.text[0]) > int(known.text[-1]))
            by_length = bool(table.names) and (
                needs.short_first or (needs.query_first and _only_last_repeats(table, found))
            )
            lengths = {index: by_length * sum(len(row[index]) for row in table.sample) for index in found}
            return sorted(found, key=lambda index: ((index in second) - (index in first), lengths[index]))
    if needs.labelled and not table.names and len(prose) == table.width == needs.texts[0] + 1 and label is None:
        return prose[:-1]
    wanted = "two columns of text" if needs.texts[0] == 2 else "column of text"
    raise LoomletError(
        f"{table.path} leaves it open which {wanted} to read, among: {table.describe()}. "
        f"Give --text a name or number{', twice for a pair' * (2 in needs.texts)}."
    )


def _only_last_repeats(table: Table, columns: list[int]) -> bool:
    first, last = ([row[columns[at]] for row in table.sample] for at in (0, -1))
    return len(set(first)) > 0.8 * len(first) and 2 * len(set(last)) <= len(last)


def _choice_columns(table: Table, given: tuple[str, ...], taken: list[int | None]) -> list[int]:
    """A column for each choice, or one that lists them all; `question.choices.text` names such a list of objects."""
    names = [name if table.find(name) else name.removesuffix(".text") for name in given]
    usual = {index: fold(table.label(index)) for index in _named(table, _free(table, taken), CHOICE)}
    found = [_find(table, name, "--choice") for name in names] or in_order(usual)
    if len(found) < 2 and not _mostly(table, found, listed):
        raise LoomletError(f"Give --choice once for each column of choices in {table.path}, among: {table.describe()}.")
    return found


def _further_choices(table: Table, choice: Sequence[int], taken: list[int | None]) -> list[int]:
    """The columns whose names go on from that of the last, as E does from D."""
    if not table.names or len(choice) < 2:
        return []
    found = _named(table, _free(table, [*choice, *taken]), re.escape(following(fold(table.names[choice[-1]]))))[:1]
    return found and found + _further_choices(table, [*choice, *found], taken)


def _context_columns(table: Table, taken: list[int | None]) -> list[int]:
    free = [index for index in _free(table, taken) if not _named(table, [index], f"{LABEL}|{AFTERTHOUGHT}")]
    if not (found := _mostly(table, free, lambda cell: " " in cell)):
        raise LoomletError(f"Give --text the context's column in {table.path}, among: {table.describe()}.")
    return found


def _label_column(table: Table, text: list[int], needs: Needs) -> int:
    free = [index for index in _free(table, [*text]) if _named(table, [index], LABEL) or _mostly(table, [index], bool)]
    free = _named(table, free, "label") or _named(table, free, LABEL) or free
    free = _mostly(table, free, needs.is_label) or free
    scores = [
        i for i in free if needs.classes and any(re.fullmatch(r"\d+[.,]\d*[1-9]", row[i]) for row in table.sample)
    ]
    free = [index for index in free if index not in scores] or free  # beside classes, as in SICK
    if len(free) != 1:
        raise LoomletError(
            f"{table.path} has {'several columns that may be' if free else 'no column for'} the label, "
            f"among: {table.describe()}. Give --label its name or number."
        )
    return free[0]
