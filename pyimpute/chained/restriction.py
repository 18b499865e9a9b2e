"""What the rules leave open to a draw."""

from typing import Any, NamedTuple

from pyimpute._support.arrays import Bools, Floats, Ints


class Restriction(NamedTuple):
    """What the rules leave to each case.

    Attributes:
        allowed: (states, cases) odds, which are 0 for a level or a skip rule's state ruled out.
        interval: (2, cases) limits on a number.
    """

    allowed: Bools | Floats | None = None
    interval: Floats | None = None

    def take(self, rows: Ints) -> "Restriction":
        parts: list[Any] = [x if x is None else x[:, rows] for x in (self.allowed, self.interval)]
        return Restriction(*parts)
