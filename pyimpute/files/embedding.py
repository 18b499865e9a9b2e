"""Where each format keeps a saved result's description: inside the file, or else beside it."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pyimpute._support.errors import import_extra
from pyimpute.data.stacks import MARK

_PREFIX = f"{MARK} "
# SPSS's documents have lines of 80 bytes; Excel's cells and Stata's notes hold far more.
SPSS_LINE, LONG_LINE = 80, 30_000
_STATA_MAP = struct.Struct("<14Q")
# The entries of Stata's map from this one on point past the characteristics.
_STATA_DATA = 9


def as_lines(text: str, width: int) -> list[str]:
    """JSON in marked pieces. These programs trim spaces, so those are written as escapes."""
    text, width = text.replace(" ", r"\u0020"), width - len(_PREFIX)
    return [_PREFIX + text[start : start + width] for start in range(0, len(text), width)]


def from_lines(lines: Iterable[Any]) -> str | None:
    ours = [line for line in map(str, lines) if line.startswith(_PREFIX)]
    text = "".join(line.removeprefix(_PREFIX).rstrip() for line in ours)
    return text if text.startswith("{") else None


def beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.{MARK}.json")


def from_notes(path: Path, kind: str, encoding: str | None) -> str | None:
    read = getattr(import_extra("pyreadstat", "files"), f"read_{kind}")
    return from_lines(read(path, metadataonly=True, encoding=encoding)[1].notes)


def add_stata_notes(path: Path, lines: list[str]) -> None:
    """pyreadstat writes no notes. They are characteristics of `_dta` (Stata's `help dta`)."""
    entries = b""
    for number, note in enumerate([str(len(lines)), *lines]):
        body = struct.pack("129s129s", b"_dta", b"note%d" % number) + note.encode() + b"\0"
        entries += b"<ch>" + struct.pack("<I", len(body)) + body + b"</ch>"
    content = bytearray(path.read_bytes())
    start = content.index(b"</header><map>") + len(b"</header><map>")
    places = list(_STATA_MAP.unpack_from(content, start))
    end = places[_STATA_DATA] - len(b"</characteristics>")
    content[end:end] = entries
    moved = [place + len(entries) for place in places[_STATA_DATA:]]
    _STATA_MAP.pack_into(content, start, *places[:_STATA_DATA], *moved)
    path.write_bytes(content)
