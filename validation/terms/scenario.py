"""One scenario of the study: its complete data, its gaps, and the analysis that is judged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from validation.missingness import gap_chances


@dataclass(frozen=True)
class Gaps:
    """A `share` of a column is hidden, with `slope` log odds for each SD of the column `cause`."""

    cause: str
    share: float = 0.4
    slope: float = 1.0


class Population:
    """The complete rows that `take(frame, *columns)` finds in a real `survey`."""

    def __init__(self, survey: str, take: Callable[..., pd.DataFrame], *columns: str) -> None:
        self.survey, self._take, self._columns = survey, take, columns

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self._take(frame, *self._columns)


@dataclass(frozen=True)
class Scenario:
    """`make(rng, rows)` simulates data, unless it is a `Population`, which is sampled.

    Attributes:
        truth: The terms that are judged, with their values unless a population gives those.
        design: Options that every contender and the analysis get.
        bystanders: Other columns lose this share of their cells, completely at random.
    """

    make: Callable[..., pd.DataFrame]
    formula: str
    truth: Mapping[str, float] | list[str]
    gaps: Mapping[str, Gaps]
    model: str = "auto"
    design: Mapping[str, Any] = field(default_factory=dict)
    bystanders: float = 0.0
    additive: bool = False

    @property
    def survey(self) -> str:
        return self.make.survey if isinstance(self.make, Population) else ""

    @property
    def told(self) -> dict[str, Any]:
        """What a told imputation gets besides the formula."""
        return {"models": {"y": "poisson"}} if self.model == "poisson" else {}

    def hide(self, complete: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        data = complete.copy()
        for name, gaps in self.gaps.items():
            chances = gap_chances(complete[gaps.cause].to_numpy(float), gaps.share, gaps.slope)
            data[name] = data[name].mask(rng.random(len(data)) < chances)
        for name in [name for name in data if name.startswith("w")][::4] if self.bystanders else ():
            data[name] = data[name].mask(rng.random(len(data)) < self.bystanders)
        return data


def among(columns: int, make: Callable[..., pd.DataFrame]) -> Callable[..., pd.DataFrame]:
    """The same data in a wider table. The new columns go with `z`, and half are items."""

    def widened(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        data = make(rng, rows)
        shared = 0.5 * (data["z"] - data["z"].mean()) / data["z"].std() + rng.standard_normal(rows)
        others = 0.5 * shared.to_numpy() + rng.standard_normal((columns - data.shape[1], rows))
        others[1::2] = others[1::2] > 0.3
        return data.assign(**{f"w{number}": values for number, values in enumerate(others)})

    return widened
