"""`translate`, for each kind of file that it reads: lines, a table, a document with markup, or XLIFF."""

from collections.abc import Callable, Sequence
from copy import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import Argument, command

from loomlet.data.patterns import Pattern
from loomlet.errors import LoomletError
from loomlet.files import check_out

from .options import HARDWARE, JSON, MODEL, OUT, PATH, SEARCH, TABLE, TEXT

if TYPE_CHECKING:
    from loomlet.data.columns import Layout
    from loomlet.store.folder import FolderConfig

HTML, MARKDOWN, SUBTITLES = (".html", ".htm"), (".md", ".markdown"), (".srt", ".vtt")
DOCUMENTS = *HTML, *MARKDOWN, *SUBTITLES, ".xml"  # read whole, since their markup may span lines
WORDS = Pattern(r"[^\W\d_]\s|[^\W\d_]{5}")
STRING_FILES = ".po", ".pot", ".properties", ".strings"
XLIFF_ROOT = Pattern(r"<xliff\s[^<>]*version=")
OTHER_ENCODING = Pattern(r"""(?i)(<(?:\?xml|meta)\s[^<>]*\b(?:encoding|charset)=["']?+)(?!utf-8)[\w-]+""")
ESCAPED = Pattern(r"(?s)(<!\[CDATA\[.*?]]>|<!--.*?-->|<\?.*?\?>|&#?[\w.-]+;)|&|<(?![!/]|[^\W\d])")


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
    from loomlet.api.inputs import layout_of
    from loomlet.data.columns import Layout, Needs
    from loomlet.data.tables import MEMORIES, TABLES, XLIFF
    from loomlet.data.text import read_text, suffix_of

    from .outputs import check_table_out, text_writer
    from .streams import Source

    suffix, layout = suffix_of(file) if file else "", layout_of(text, None, header, sheet)
    in_rows = json or (out and suffix_of(out) in TABLES)
    check_out(out, *glossary or ())
    if suffix in STRING_FILES:
        raise LoomletError(f"The keys and syntax of {file} would be translated too. Export it as XLIFF.")
    if suffix not in MEMORIES:
        check_table_out(out, file, json)
    elif suffix not in XLIFF:
        raise LoomletError(f"{file} is a memory, for `train` and `evaluate`. Give `translate` text or XLIFF.")
    elif in_rows:
        raise LoomletError("XLIFF is written back as XLIFF. Leave --json out, and give --out a name such as done.xlf.")
    from loomlet.api.loading import load

    from .results import write_translations

    loaded = load(model, **hardware)
    translations, options = loaded.translations, {"beam": beam, "glossary": loaded.glossary(glossary)}

    def run(inputs: list[tuple[str, ...]]) -> Sequence[Any]:
        if any(XLIFF_ROOT.search(each) for (each,) in inputs):
            raise LoomletError(f"{file or 'The input'} is XLIFF. Give it as a file whose name ends in .xlf.")
        return translations([each for (each,) in inputs], **options)

    if suffix in XLIFF:
        loaded.translate_xliff(file, out, **options)
    elif layout != Layout() or (suffix in TABLES and (suffix != ".tsv" or (out and suffix_of(out) in TABLES))):
        layout = replace(layout, text=layout.text or _source_column(loaded.bundle.config, file, layout))
        write_translations(Source.of(file, layout, Needs()), run, out, json)
    elif file and suffix in DOCUMENTS and not in_rows:
        done = _document(read_text(file), suffix, lambda texts: [x.text for x in run([(each,) for each in texts])])
        with text_writer(out) as write:
            write(_well_formed(done, suffix))
    else:
        write_translations(Source.of_lines(file, "source"), run, out, json)


def _document(text: str, suffix: str, translated: Callable[[Sequence[str]], list[str]]) -> str:
    from loomlet.data.subtitles import in_whole_sentences
    from loomlet.data.wrapping import unwrapped

    if suffix in SUBTITLES:
        return in_whole_sentences(text, lambda whole: translated([whole])[0])
    if suffix not in MARKDOWN:
        return translated([unwrapped(text) if suffix in HTML else text])[0]
    from loomlet.data.markdown import markdown_parts

    copied, prose = zip(*markdown_parts(text), strict=True)
    return "".join(before + each for before, each in zip(copied, translated(prose), strict=True))


def _well_formed(document: str, suffix: str) -> str:
    """The model or a glossary may have written signs that XML must escape."""
    if suffix == ".xml":
        document = ESCAPED.sub(lambda found: found[1] or {"&": "&amp;", "<": "&lt;"}[found[0]], document)
    return OTHER_ENCODING.sub(r"\1utf-8", document, 1) if document.lstrip().startswith("<") else document


def _source_column(config: FolderConfig, file: Path | None, layout: Layout) -> tuple[str, ...]:
    """That which is named for the source language or as in training, and holds no mere codes; or else as the source."""
    from loomlet.data.headings import side_of
    from loomlet.data.parallel import columns_called
    from loomlet.data.table_formats import fold
    from loomlet.data.tables import open_table

    if not (file and file.is_file()) or layout.header is False:
        return ()
    table = open_table(file, header=True, sheet=layout.sheet)
    names = table.names or []
    for name in filter(None, [config.languages[0], config.source if config.header else None]):
        found = [i for i in columns_called(name, names) if any(WORDS.search(row[i]) for row in table.sample)]
        if len(found) == 1:
            return (names[found[0]],)
    sides = [side_of(fold(name)) for name in names]
    if sides.count("source") == 1:  # which may also say where a text is from
        cells = [row[sides.index("source")] for row in table.sample]
        if "target" in sides or (not table.find("text") and 2 * len({x for x in cells if " " in x}) > len(cells)):
            return (names[sides.index("source")],)
    return ()
