"""`translate`, for each kind of file that it reads: lines, a table, a document with markup, or XLIFF."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from click import Argument, command

from loomlet.errors import LoomletError
from loomlet.files import check_out

from .options import HARDWARE, JSON, MODEL, OUT, PATH, SEARCH, TABLE, TEXT

DOCUMENTS = ".html", ".htm", ".md", ".markdown", ".vtt", ".xml"  # read whole, since their markup may span lines


@command(params=[
    MODEL,
    Argument(["file"], type=PATH, required=False, help="Text, a table or XLIFF. By default, standard input."),
    OUT, *SEARCH, TEXT, *TABLE, JSON, *HARDWARE,
])  # fmt: skip
def translate(
    model: str, file: Path | None, out: Path | None, beam: int | None, glossary: Sequence[Path] | None,
    text: Sequence[str] | None, header: bool | None, sheet: str | None, json: bool, **hardware: Any,
) -> None:  # fmt: skip
    """Translate text, one line out for each line in; a table's column; or the empty targets of an XLIFF file."""
    from loomlet.data.columns import Layout, Needs
    from loomlet.data.tables import MEMORIES, TABLES, XLIFF
    from loomlet.data.text import read_text, suffix_of

    from .outputs import check_table_out, text_writer
    from .streams import Source

    suffix, layout = suffix_of(file) if file else "", Layout(text=tuple(text or ()), header=header, sheet=sheet)
    in_rows = json or (out and suffix_of(out) in TABLES)
    check_out(out, *glossary or ())
    if suffix not in MEMORIES:
        check_table_out(out, file, json)
        is_table = layout != Layout() or suffix in set(TABLES) - {".tsv"}  # a tab ends a sentence anyway
        source = Source.of(file, layout, Needs()) if is_table else Source.of_lines(file, "source")
    elif suffix not in XLIFF:
        raise LoomletError(f"{file} is a memory, for `train` and `evaluate`. Give `translate` text or XLIFF.")
    elif in_rows:
        raise LoomletError("XLIFF is written back as XLIFF. Leave --json out, and give --out a name such as done.xlf.")
    from loomlet.api.loading import load

    from .results import write_translations

    loaded = load(model, **hardware)
    translations, options = loaded.translations, {"beam": beam, "glossary": loaded.glossary(glossary)}

    def run(inputs: list[tuple[str, ...]]) -> Sequence[Any]:
        if any("<xliff" in each and re.search(r"<xliff\s[^<>]*version=", each) for (each,) in inputs):
            raise LoomletError(f"{file or 'The input'} is XLIFF. Give it as a file whose name ends in .xlf.")
        return translations([each for (each,) in inputs], **options)

    if suffix in XLIFF:
        loaded.translate_xliff(file, out, **options)
    elif file and file.is_file() and suffix in DOCUMENTS and not in_rows and not source.is_table:
        with text_writer(out) as write:
            write(run([(read_text(file),)])[0].text)
    else:
        write_translations(source, run, out, json)
