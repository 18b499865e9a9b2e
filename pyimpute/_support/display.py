"""How results print: the same parts as text in a terminal and as HTML in a notebook."""

import html
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import pandas as pd

from pyimpute._support.messages import Message, marked
from pyimpute._support.pickling import Portable

Part: TypeAlias = str | pd.DataFrame

_MOST_ROWS = 1000


class Printable(Portable):
    """A result that prints its `_parts`. Dataclasses need `repr=False` to inherit this."""

    def _parts(self) -> Iterable[Part]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.to_text()

    def to_text(self, reword: Callable[[str], str] = str) -> str:
        """As printed, with `reword` applied to all but the tables."""
        text = "\n\n".join(
            reword(Message(part))
            if isinstance(part, str)
            else part.to_string(float_format=_number, max_rows=_MOST_ROWS)
            for part in self._parts()
        )
        return "\n".join(line.rstrip() for line in text.split("\n"))

    def _repr_html_(self) -> str:
        return "\n".join(
            f'<p style="white-space: pre-line">{html.escape(Message(part))}</p>'
            if isinstance(part, str)
            else table_html(part, _MOST_ROWS)
            for part in self._parts()
        )


def bullets(notes: Sequence[str]) -> list[str]:
    """The part that lists the notes, if there are any."""
    return [Message("\n".join(f"- {marked(note)}" for note in notes))] if notes else []


def table_html(table: pd.DataFrame, most_rows: int | None = None) -> str:
    """A table whose labels and cells are escaped, so that they stay text."""
    return table.to_html(float_format=_number, max_rows=most_rows, escape=True, border=0, na_rep="")


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
