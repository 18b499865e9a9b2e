"""Large, regular text files of stacked imputations, split by pyarrow and only where needed."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from pyimpute.data.stacks import IMPUTATION_KEYS
from pyimpute.files.grid import Grid, arrange
from pyimpute.files.source import ReadOptions

# From a file's column names, those to read.
Wanted = Callable[[Sequence[str]], Sequence[str]]

LARGE_BYTES = 2**22
_BLOCK_BYTES = 2**20


def suits(path: Path, options: ReadOptions) -> bool:
    plain = not (options.skip_rows or len(options.drop_rows) or options.encoding)
    return plain and path.stat().st_size > LARGE_BYTES and find_spec("pyarrow") is not None


def mentioned(names: Sequence[str], text: str) -> list[str]:
    """Those that the text may name. One that quoting would respell is always among them."""
    return [
        name
        for name in names
        if repr(name) != f"'{name}'" or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)
    ]


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(_BLOCK_BYTES), b"")


def checksum(path: Path) -> int:
    total = 0
    for block in _blocks(path):
        total = zlib.crc32(block, total)
    return total


def _lines(path: Path) -> int:
    count, block = 0, b""
    for block in _blocks(path):
        count += block.count(b"\n")
    return count + (not block.endswith(b"\n"))


def holds(path: Path, text: str) -> bool:
    sought, tail = text.encode(), b""
    for block in _blocks(path):
        # A search for one byte is many times quicker, and most files have no quote.
        if sought[-1:] in block and sought in tail + block:
            return True
        tail = block[-len(sought) :]
    return False


def split(path: Path, sep: str, header: list[str], wanted: Wanted | None) -> Grid | None:
    """The grid that `arrange` would give; or None, if the file needs its closer look."""
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.csv

    names = arrange([(1, header), (2, ["0"] * len(header))], ReadOptions()).names
    if (key := next((name for name in IMPUTATION_KEYS if name in names), None)) is None:
        return None
    chosen = {key, IMPUTATION_KEYS[key], *(wanted(names) if wanted else names)}
    kept = [name for name in names if name in chosen]
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=sep),
        pyarrow.csv.ConvertOptions(
            include_columns=kept, column_types=dict.fromkeys(kept, pa.string())
        ),
    )
    # Arrow lets an unclosed quote swallow the lines below it.
    if holds(path, '"') and _lines(path) != len(table) + 1:
        return None
    codes = np.empty((len(kept), len(table)), np.int32)
    words: list[str] = []
    for name, row in zip(kept, codes, strict=True):
        chunks = pa.compute.dictionary_encode(table[name]).chunks
        table = table.drop_columns(name)
        np.concatenate([chunk.indices.to_numpy() for chunk in chunks], out=row)
        row += len(words)
        own = chunks[-1].dictionary
        # An empty row, a second header and a total each lack an imputation's number.
        odd = r"^$|\D" if name == key else r'^ +"|\x00'
        if pa.compute.any(pa.compute.match_substring_regex(own, odd)).as_py():
            return None
        words += map(str.strip, own.to_numpy(zero_copy_only=False))
        del chunks, own
        # Arrow would hold on to what NumPy needs next.
        pa.default_memory_pool().release_unused()
    rows, places = np.arange(2, codes.shape[1] + 2), np.flatnonzero(np.isin(names, kept))
    return Grid(kept, np.array(words, dtype=object), codes.T, rows, places, [])
