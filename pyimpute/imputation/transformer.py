"""Chained equations as a scikit-learn transformer."""

import zlib
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import import_extra
from pyimpute._support.messages import Message
from pyimpute._support.seeds import resolve_seed
from pyimpute.chained.fitted import Frozen, start_chains
from pyimpute.chained.logic import Logic
from pyimpute.chained.method_options import ChainedOptions
from pyimpute.chained.problem import state_problem
from pyimpute.chained.skips import Skips
from pyimpute.data.columns import Column, Names, OrdinalNames, as_frame, column_names
from pyimpute.data.fills import make_fill
from pyimpute.data.frames import Frame, FrameKind, as_pandas, is_frame, kind_of
from pyimpute.data.rules import Limits
from pyimpute.data.table import encode
from pyimpute.imputation.preparation import prepare
from pyimpute.imputation.ruling import said
from pyimpute.sampling.job import Run

import_extra("sklearn", "sklearn")

from sklearn import get_config  # noqa: E402
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin  # noqa: E402
from sklearn.utils import Tags  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fit chained equations on training rows, and fill the gaps of any rows from those models.

    Each gap gets a random draw, not a prediction. Imputers with different `random_state` give
    proper multiple imputations. Fitted on a table (pandas, polars or Arrow), it returns tables of
    the kind that it is given, with their dtypes.

    Args:
        ordinal, nominal, continuous, ignore: Override a column's type, as in `impute`. An array's
            columns are named 0, 1, ...
        predictors, models, skips, donors, derived, bounds, find_rules: As in `impute`.
        iterations: Sweeps through the columns, when fitting and when transforming.
        random_state: A whole number or a `RandomState`. By default a seed is drawn, as `seed_`.

    Attributes:
        columns_: How each column was typed.
        models_: A table of each modelled column's regression.
        notes_: Everything that was done to the data or the models on the way.
    """

    def __init__(
        self,
        *,
        ordinal: OrdinalNames = None,
        nominal: Names = None,
        continuous: Names = None,
        ignore: Names = None,
        predictors: Mapping[Hashable, Names] | None = None,
        models: Mapping[Hashable, str] | None = None,
        skips: Skips | None = None,
        derived: Mapping[Hashable, str | bool] | None = None,
        bounds: Limits | None = None,
        find_rules: bool = True,
        iterations: int = 20,
        donors: int = 5,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.ordinal = ordinal
        self.nominal = nominal
        self.continuous = continuous
        self.ignore = ignore
        self.predictors = predictors
        self.models = models
        self.skips = skips
        self.derived = derived
        self.bounds = bounds
        self.find_rules = find_rules
        self.iterations = iterations
        self.donors = donors
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn a model for every column, with gaps or without. `y` is not used."""
        given = self.random_state
        seed = resolve_seed(
            given.randint(2**31 - 1) if isinstance(given, np.random.RandomState) else given
        )
        frame = self._as_frame(X, reset=True)
        options = {k: v for k, v in self.get_params(deep=False).items() if k != "random_state"}
        # No blank may be returned, so no cell is taken as not asked.
        frame.attrs = {}
        column_names("derived", self.derived, frame.columns)
        prepared = prepare(frame, "chained", options, sought=("derived", "bounds", "skips"))
        (group,) = prepared.groups
        table, constant = group.screened.varying, group.screened.constant
        assert isinstance(group.options, ChainedOptions)
        logic = Logic(group.known, table, group.frame)
        problem, notes = state_problem(table, list(frame.columns), group.options, None, logic)
        stored: Frozen | None = None
        records: list[dict[str, object]] = []
        if table.columns:
            chains = start_chains(problem, Run(1, seed), every_column=True)
            stored = chains.advanced(self.iterations if problem.needs_chain else 1).frozen()
            records, findings = chains.described()
            notes += findings

        self._stored, self._template = stored, frame.iloc[:0].copy()
        self._framed = is_frame(X)
        self._constants = list(zip(constant.columns, np.nanmin(constant.values, 0), strict=True))
        self.seed_, self.columns_ = seed, prepared.columns
        self.notes_ = list(map(Message, [*map(said, prepared.findings), *prepared.notes, *notes]))
        self.models_ = pd.DataFrame(records, index=pd.Index(table.names, tupleize_cols=False))
        return self

    def transform(self, X: Any) -> Frame | Floats:
        """Fill the gaps. A level unseen in training is kept, but predicts nothing."""
        check_is_fitted(self)
        frame = self._as_frame(X, reset=False)
        names, frame = frame.columns, frame.set_axis(self._template.columns, axis=1)
        draws = [(column, np.full(len(frame), value)) for column, value in self._constants]
        if self._stored is not None:
            table = encode(frame, self._stored.system.problem.table.columns)
            # Seeding by the rows too keeps one-row calls from all drawing the same quantile.
            content = zlib.crc32(np.nan_to_num(table.values, nan=np.inf).tobytes())
            rng = np.random.default_rng([self.seed_, content])
            completed = table.values.copy(order="F")
            drawn = self._stored.impute(table, frame, self.iterations, rng)
            completed.T[np.isnan(completed.T)] = drawn
            draws += zip(table.columns, completed.T, strict=True)
        for column, values in draws:
            if len(rows := np.flatnonzero(frame[column.name].isna())):
                frame[column.name] = self._filled(frame[column.name], column, rows, values[rows])
        if not (self._framed and is_frame(X)):
            return np.array(frame)
        return self._output_kind(X).make(frame.set_axis(names, axis=1))

    def _output_kind(self, X: Frame) -> FrameKind:
        """As `set_output` asks, since scikit-learn's own conversion would lose levels and types."""
        chosen = getattr(self, "_sklearn_output_config", {})
        library = chosen.get("transform", get_config()["transform_output"])
        kind = kind_of(X)
        return replace(kind, library=library) if library in ("pandas", "polars") else kind

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _as_frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        X = as_pandas(X)
        checked = validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=isinstance(X, pd.DataFrame),
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan",
        )
        return as_frame(checked)

    def _filled(self, series: pd.Series, column: Column, rows: Ints, draws: Floats) -> pd.Series:
        trained = self._template[column.name]
        if len(rows) == len(series):
            # A column of nothing but gaps has no dtype of its own worth keeping.
            return pd.Series(make_fill(trained, column, rows, draws[None]).values(0), series.index)
        if column.categorical and isinstance(series.dtype, pd.CategoricalDtype):
            known = self.columns_[self._template.columns.get_loc(column.name)].levels
            if not column.levels.isin(series.cat.categories).all():
                series = series.cat.set_categories(known.union(series.cat.categories, sort=False))
        completed = series.array.copy()
        completed[rows] = make_fill(series, column, rows, draws[None]).values(0)
        return pd.Series(completed, series.index, completed.dtype)
