"""Ahmed's (2007) G² distance between a column's observed and completed distributions."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.display import Part, Printable
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError
from pyimpute.analysis.completed import Completed
from pyimpute.analysis.pooling.engine import POOLING
from pyimpute.data.codes import level_counts
from pyimpute.data.table import encode_column
from pyimpute.imputation.result import Imputations


@dataclass(frozen=True, eq=False, repr=False)
class G2Distance(Printable):
    """`statistics` is (m,). `table` has each level's observed and mean completed share."""

    statistics: Floats
    df: int
    table: pd.DataFrame

    @property
    def statistic(self) -> float:
        """The mean over the imputations."""
        return float(self.statistics.mean())

    def _parts(self) -> Iterator[Part]:
        yield (
            f"G² distance {self.statistic:.4g} on {self.df} df (from {self.statistics.min():.4g} "
            f"to {self.statistics.max():.4g} over {len(self.statistics)} imputations)"
        )
        yield self.table
        yield "A small distance is right only if the data are missing completely at random."


def g2_distance(imps: Imputations, column: Hashable, *, engine: Engine = NATIVE) -> G2Distance:
    """2n sum(p log(p / q)) in each imputation: p observed shares, q completed, n all the rows.

    Returns:
        Each imputation's distance in `statistics`, with their `df` and the shares in `table`.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> len(pi.g2_distance(imps, "Q39").statistics)
    5
    """
    if not isinstance(imps, Imputations):
        raise InputError("g2_distance needs the result of impute, which knows the observed cells.")
    data = Completed(imps := imps.without_outsiders())
    counted = data.leveled("column", column)
    columns = [encode_column(imps.data[column], counted), *data.encoded(counted)]
    counts = np.array([level_counts(codes, len(counted.levels)) for codes in columns], float)
    observed, completed = counts[0], counts[1:]
    shares = {
        "observed": observed / observed.sum(),
        "completed": completed.sum(0) / completed.sum(),
    }
    return G2Distance(
        statistics=engine[POOLING].g2(observed, completed),
        df=int(np.count_nonzero(counts.any(axis=0))) - 1,
        table=pd.DataFrame(shares, index=counted.levels.rename(column)),
    )
