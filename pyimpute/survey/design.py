"""A survey's design: weights, strata and clusters at each stage, or replicate weights."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, col, option
from pyimpute.data.columns import Column, row_values
from pyimpute.data.frames import as_pandas, is_foreign
from pyimpute.data.table import encode_column
from pyimpute.survey.replicates import (
    ReplicateType,
    matching_columns,
    replicate_factors,
    replicate_scales,
    replicate_table,
)
from pyimpute.survey.stages import nested_stages, sampling_fractions

_MOST_STAGES = 6

SAMPLED = "whether the weight is 0"


@dataclass(frozen=True, eq=False)
class DesignArrays:
    """One entry per row, or None where not given. Codes run from 0; clusters nest in strata.

    Attributes:
        strata, clusters: Those of the first stage.
        fractions: (rows, stages) sampling fractions.
        later_strata, later_clusters: (rows, stages - 1), where `fractions` makes them matter.
        replicates: (rows, replicates) multipliers of `weights`, which follow any change in those.
        scales: For each replicate, what its squared deviation is multiplied by.
        shared: (rows, groupings) codes of a model's groups that the clusters do not hold.
    """

    weights: Floats | None = None
    strata: Ints | None = None
    clusters: Ints | None = None
    fractions: Floats | None = None
    later_strata: Ints | None = None
    later_clusters: Ints | None = None
    replicates: Floats | None = None
    scales: Floats | None = None
    shared: Ints | None = None

    def within(self, inside: Bools) -> "DesignArrays":
        """For a subpopulation: the other rows stay, with no weight."""
        return replace(
            self, weights=np.where(inside, 1.0 if self.weights is None else self.weights, 0.0)
        )

    def take(self, rows: Ints | Bools) -> "DesignArrays":
        """Those rows as a sample of their own, for imputing. A variance needs every row."""
        weights = None if self.weights is None else self.weights[rows]
        strata, clusters = (
            None if codes is None else pd.factorize(codes[rows])[0]
            for codes in (self.strata, self.clusters)
        )
        return DesignArrays(weights, strata, clusters)

    @property
    def weight_predictors(self) -> dict[str, Floats]:
        """The weights and, since they are skewed, their logarithm, as far as they vary.

        A weight of 0 puts a row out of the sample, and is no point on the others' curve. Such a
        row stands at the median, and `SAMPLED` tells it apart.
        """
        if self.weights is None or not np.ptp(self.weights):
            return {}
        inside = self.weights > 0
        weights = np.where(inside, self.weights, np.median(self.weights[inside]))
        relative = weights / weights.mean()
        predictors = {SAMPLED: inside.astype(float), "weights": relative}
        if len(np.unique(relative)) > 2:
            predictors["log weights"] = np.log(relative + 0.01)
        return {name: values for name, values in predictors.items() if np.ptp(values)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Design(Mapping[str, Any]):
    """How a survey was sampled. It is also a mapping of the parts that were given.

    Each of the first four parts is a column's name, or one value for each row. For a sample drawn
    in stages, `strata`, `cluster` and `fpc` may each list a column's name for every stage.

    Attributes:
        weights: The sampling weights; by default those that `fpc` implies.
        strata: The sampling strata.
        cluster: The clusters, which are taken as nested in the strata.
        fpc: The number of clusters in each stratum's population, or the fraction that was drawn.
            Without it the first stage is taken as drawn with replacement.
        replicates: Replicate weights: their columns, a regular expression that finds those, or a
            (rows, replicates) table. Variances then come from them alone, centred on the
            full-sample estimate.
        replicate_type: "brr", "fay", "jk1", "jkn", "bootstrap" or "sdr" (successive differences).
        rho: Fay's coefficient.
        replicate_scales: What each squared deviation is multiplied by, in place of the type's own:
            one number, or one for each replicate. It is R's `scale * rscales`.

    >>> design = pi.Design(weights="w", cluster="school")
    >>> design["weights"], design.columns
    ('w', {'w': 'weights', 'school': 'cluster'})
    >>> list(pi.Design(weights="w", replicates=["w1", "w2"], replicate_type="brr").columns)
    ['w', 'w1', 'w2']
    """

    weights: Any = None
    strata: Any = None
    cluster: Any = None
    fpc: Any = None
    replicates: Any = None
    replicate_type: ReplicateType | None = None
    rho: float | None = None
    replicate_scales: Any = None

    def __post_init__(self) -> None:
        for part in PARTS:
            if (given := getattr(self, part)) is not None and is_foreign(given):
                own = as_pandas(given)
                object.__setattr__(self, part, own.array if own.ndim == 1 else own)

    @property
    def columns(self) -> dict[Hashable, str]:
        """The role of each column that the design names. A pattern names none until `among`."""
        columns: dict[Hashable, str] = {}
        for part in ("weights", "strata", "cluster", "fpc"):
            for each in () if getattr(self, part) is None else self._stages(part):
                if _is_name(part, each):
                    columns[each] = part
        if self.replicates is not None and np.ndim(self.replicates) == 1:
            columns |= dict.fromkeys(self.replicates, "replicates")
        return columns

    def among(self, frame: pd.DataFrame) -> "Design":
        """With the replicates as a list of names, if they are columns of `frame`."""
        if (given := self.replicates) is None:
            return self
        if isinstance(given, str):
            return replace(self, replicates=matching_columns(given, frame.columns, self.columns))
        if isinstance(given, pd.DataFrame):
            own = all(name in frame and given[name].equals(frame[name]) for name in given)
            return replace(self, replicates=list(given.columns)) if own else self
        return replace(self, replicates=list(given)) if np.ndim(given) == 1 else self

    def read(self, frame: pd.DataFrame) -> DesignArrays | None:
        """The checked arrays for the rows of `frame`, or None if no part was given."""
        if not self:
            return None
        arrays = self._read_stages(frame)
        if self.replicates is None:
            if stray := [part for part in self if part.startswith(("replicate", "rho"))]:
                raise InputError(f"{option(stray[0])} needs {option('replicates')}. Add them.")
            return arrays
        if self.fpc is not None or arrays.weights is None:
            raise InputError(
                f"{option('replicates')} need the full-sample {option('weights')}, and take no "
                f"{option('fpc')}: any correction belongs in {option('replicate_scales')}."
            )
        full = self.weights if _is_name("weights", self.weights) else None
        table = replicate_table(frame, self.among(frame).replicates, full)
        factors = replicate_factors(table, arrays.weights)
        scales = replicate_scales(factors, self.replicate_type, self.rho, self.replicate_scales)
        return replace(arrays, replicates=factors, scales=scales)

    def _read_stages(self, frame: pd.DataFrame) -> DesignArrays:
        strata, clusters, fpc = (
            [_part(frame, part, each) for each in self._stages(part)]
            for part in ("strata", "cluster", "fpc")
        )
        if max(len(fpc), len(strata)) > len(clusters) + 1:
            raise InputError(
                f"{option('fpc')} or {option('strata')} has more stages than {option('cluster')}. "
                "Name the clusters of each stage."
            )
        # A later stage adds variance only as far as the stage before it has a correction.
        stages = min(len(fpc) + 1, max(len(clusters), len(fpc), 1))
        layers, units = nested_stages(strata, clusters, stages, len(frame))
        fractions = np.zeros(layers.shape)
        for stage, given in enumerate(fpc):
            fractions[:, stage] = sampling_fractions(given, layers[:, stage], units[:, stage])
        weights = None if self.weights is None else read_weights(frame, self.weights)
        if weights is None and fpc and fractions[:, : len(fpc)].all():
            weights = 1 / fractions[:, : len(fpc)].prod(axis=1)
        return DesignArrays(
            weights,
            layers[:, 0].copy() if strata else None,
            units[:, 0].copy() if clusters else None,
            fractions if fpc else None,
            layers[:, 1:] if stages > 1 else None,
            units[:, 1:] if stages > 1 else None,
        )

    def _stages(self, part: str) -> list[Any]:
        """A few distinct texts name stages; any other list has a value for each row."""
        given = getattr(self, part)
        few = part != "weights" and isinstance(given, list | tuple) and len(given) <= _MOST_STAGES
        if few and len({each for each in given if isinstance(each, str)}) == len(given):
            return list(given)
        return [] if given is None else [given]

    def outline(self) -> str:
        """The parts that a variance rests on, for a title."""
        if self.replicates is None:
            return ", ".join(self)
        kind = f"{self.replicate_type} " if self.replicate_type else ""
        return f"weights, {np.shape(self.replicates)[-1]} {kind}replicates"

    def brief(self) -> str:
        """The parts on one line, with long lists cut short."""
        return ", ".join(f"{part}={_brief(given)}" for part, given in self.items())

    def __getitem__(self, part: str) -> Any:
        return {name: getattr(self, name) for name in self}[part]

    def __iter__(self) -> Iterator[str]:
        return iter([part for part in PARTS if getattr(self, part) is not None])

    def __len__(self) -> int:
        return sum([getattr(self, part) is not None for part in PARTS])

    def __repr__(self) -> str:
        return f"Design({', '.join(f'{part}={given!r}' for part, given in self.items())})"


PARTS = tuple(part.name for part in fields(Design))


def as_design(design: Mapping[str, Any] | None = None, **keywords: Any) -> Design:
    """The one design that a call's `design=` and its keywords for single parts describe."""
    parts = Design(**keywords)
    if design is None:
        return parts
    if not (isinstance(design, Mapping) and set(design) <= set(PARTS)):
        raise InputError(f"{option('design')} takes a pyimpute.Design, not {design!r}.")
    if twice := [part for part in parts if part in design]:
        raise InputError(f"{option(twice[0])} is also given in {option('design')}. Keep one.")
    return Design(**design, **parts)


def read_weights(frame: pd.DataFrame, weights: Any) -> Floats:
    """Finite weights that are not negative, from a column's name or one value per row."""
    series = _part(frame, "weights", weights)
    values = encode_column(series, Column(series.name, "continuous", "weights"))
    if (values < 0).any() or not values.any():
        raise InputError(
            f"The weights ({col(series.name)}) must not be negative or all zero; the smallest is "
            f"{values.min():g}. Correct them, or drop those rows."
        )
    return values


def _part(frame: pd.DataFrame, keyword: str, given: Any) -> pd.Series:
    if keyword == "fpc" and isinstance(given, Real):
        given = np.full(len(frame), given)
    series = row_values(frame, keyword, given)
    if gaps := int(series.isna().sum()):
        raise InputError(
            f"The {keyword} ({col(series.name)}) are missing in {gaps} of {len(frame)} rows, and a "
            "design cannot be imputed. Fill them in, or drop those rows."
        )
    return series


def _is_name(part: str, given: Any) -> bool:
    return not (pd.api.types.is_list_like(given) or (part == "fpc" and isinstance(given, Real)))


def _brief(given: Any) -> str:
    if np.ndim(given) == 1 and len(given) > _MOST_STAGES:
        first, *_, last = given
        return f"{first} ... {last} ({len(given):,})"
    return f"{np.shape(given)[1]} columns" if np.ndim(given) == 2 else str(given)
