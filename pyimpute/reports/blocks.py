"""What a page is made of, whichever format it is written in. A plain string is a paragraph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A row's heading, its label under that heading or "" for the heading's own row, and its cells.
Row: TypeAlias = tuple[str, str, Sequence[str]]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Listing:
    """A program's text."""

    text: str


@dataclass(frozen=True, eq=False)
class Plot:
    figure: "Figure"
    caption: str


@dataclass(frozen=True, eq=False)
class Folded:
    """A long table, shown on request."""

    title: str
    table: pd.DataFrame


@dataclass(frozen=True, eq=False)
class JournalTable:
    """Cells of text. Each column has a label, under a spanner that may be empty."""

    caption: str
    stub: str
    columns: Sequence[tuple[str, str]]
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    @property
    def spanners(self) -> list[tuple[str, int]]:
        """Each spanner and how many columns it covers; none if all are empty."""
        runs = [(text, len(list(run))) for text, run in groupby(top for top, _ in self.columns)]
        return runs if any(text for text, _ in runs) else []

    def lines(self) -> Iterator[tuple[str, bool, Sequence[str]]]:
        """Each printed row's label, whether it is indented, and its cells."""
        last = None
        for heading, label, cells in self.rows:
            if label and heading != last:
                yield heading, False, [""] * len(cells)
            yield label or heading, bool(label), cells
            last = heading

    def to_frame(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_tuples([row[:2] for row in self.rows], names=[self.stub, None])
        plain = [tuple(text.replace("\u00a0", " ") for text in pair) for pair in self.columns]
        labels = [label for _, label in plain]
        columns = labels if len(set(labels)) == len(labels) else pd.MultiIndex.from_tuples(plain)
        return pd.DataFrame([list(row[2]) for row in self.rows], index, columns)


Block: TypeAlias = Heading | Bullets | Listing | Plot | Folded | JournalTable | pd.DataFrame | str
