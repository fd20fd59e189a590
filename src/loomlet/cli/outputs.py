"""Where results go: standard output, or a file that appears only once it is whole."""

import codecs
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loomlet.data.tables import MEMORIES
from loomlet.data.text import suffix_of
from loomlet.errors import LoomletError
from loomlet.files import check_out, draft_of, output_file
from loomlet.messages import inert

if TYPE_CHECKING:
    from numpy.typing import NDArray

BINARY = ".xlsx", ".parquet"


def check_table_out(out: Path | None, source: Path | None, as_json: bool = False) -> None:
    check_out(out, source)
    if out is None:
        return
    if suffix_of(out) in (".xls", ".xlsm", ".ods", *MEMORIES) or (
        suffix_of(out) in BINARY and out.suffix.lower() == ".gz"
    ):
        raise LoomletError(f"Cannot write {out.name} in that format. Use .csv, .tsv, .jsonl, .xlsx or .parquet.")
    if as_json and suffix_of(out) in BINARY:
        raise LoomletError(f"--json writes text, so it cannot go to {out.name}. Leave it out, or use .jsonl.")


@contextmanager
def text_writer(out: Path | None, encoding: str = "utf-8") -> Iterator[Callable[[str], None]]:
    with output_file(out) as file:
        on_screen, encoder = file.isatty(), codecs.getincrementalencoder(encoding)()

        def write(text: str) -> None:
            file.write(encoder.encode(inert(text) if on_screen else text))
            file.flush()

        yield write


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    if "NaN" in text or "Infinity" in text:  # which JSON lacks
        return json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
    return text


def json_lines(objects: Iterable[Any]) -> str:
    text = "".join(_json(each) + "\n" for each in objects)
    for separator in "\x85\u2028\u2029":  # some readers end a line at these
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text


@contextmanager
def array_writer(out: Path, width: int) -> Iterator[Callable[[NDArray[Any]], object]]:
    """A float32 .npy file that grows by rows. NumPy pads its header so that the count can be put in afterwards."""
    from numpy.lib.format import write_array_header_1_0

    with draft_of(out) as draft, draft.open("wb") as file:

        def write_header(rows: int) -> None:
            write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (rows, width)})

        write_header(0)
        start = file.tell()
        yield lambda vectors: file.write(vectors.astype("<f4").tobytes())
        rows = (file.tell() - start) // (4 * width)
        file.seek(0)
        write_header(rows)
