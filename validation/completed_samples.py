"""Completed data that owe nothing to either engine, for checking what comes after imputation."""

from typing import Any

import numpy as np
import pandas as pd

from pyimpute.data.columns import decide_columns
from pyimpute.data.fills import make_fill
from pyimpute.data.table import encode_column
from pyimpute.imputation.result import Imputations
from pyimpute.survey.design import Design


def hot_deck(data: pd.DataFrame, m: int, *, seed: int = 0, **design: Any) -> Imputations:
    """Fill each column from a resample of its own observed values, afresh for each imputation."""
    stream, sampled = np.random.default_rng(seed), Design(**design).among(data)
    columns = decide_columns(data, ignore=list(sampled.columns))
    fills = {}
    for column in columns:
        series = data[column.name]
        if column.kind != "ignored" and (rows := series.isna().to_numpy().nonzero()[0]).size:
            observed = encode_column(series.dropna(), column)
            donors = stream.choice(observed, (m, len(observed)))
            fills[column.name] = make_fill(
                series, column, rows, stream.choice(donors, len(rows), axis=1)
            )
    return Imputations(data, fills, m, columns, "hot deck", seed, design=sampled)


def survey_sample(
    rows: int, strata: int = 5, clusters: int = 4, *, missing: float = 0.2, seed: int = 0
) -> pd.DataFrame:
    """A sample whose clusters, numbered from 0 in each stratum, differ in size, weight and mean.

    y is continuous, item ordinal and flag binary; they and group have gaps, and x has none.
    """
    stream = np.random.default_rng(seed)
    count = strata * clusters
    cluster = stream.choice(count, rows, p=stream.dirichlet(np.full(count, 8.0)))
    x = stream.normal(size=rows)
    group = stream.choice(3, rows, p=[0.6, 0.3, 0.1])
    signal = 0.7 * x + 0.4 * group + 0.6 * stream.normal(size=count)[cluster]
    codes = np.searchsorted([0.0, 1.5, 3.0], signal + stream.logistic(size=rows))
    answers = pd.DataFrame(
        {
            "y": 50 + 3 * signal + 2 * stream.normal(size=rows),
            "item": pd.Categorical.from_codes(codes, [1, 2, 3, 4], ordered=True),
            "flag": (signal + stream.logistic(size=rows) > 1).astype(float),
            "group": pd.Categorical.from_codes(group, ["a", "b", "c"]),
        }
    )
    return answers.mask(stream.random(answers.shape) < missing).assign(
        x=x,
        weight=stream.gamma(4.0, size=rows) * (1 + cluster // clusters),
        stratum=cluster // clusters,
        psu=cluster % clusters,
    )
