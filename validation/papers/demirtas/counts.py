"""Table 2's counts, their Monte Carlo errors, and the published ones."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from validation.papers.demirtas.design import CUTOFFS, DISTRIBUTIONS, METHODS

PUBLISHED_SIZE = 500
CRITERIA = ("SB", "PB", "CR")
MOST_BIAS = 5
LEAST_COVERAGE = 90

_RESAMPLES = 200


def count(miss: Floats, covered: Floats, truth: Floats) -> pd.DataFrame:
    """Each criterion's count for each method, from (replicates, cutoffs, methods, levels).

    The shares come from the same data sets, so the errors come from resampling whole replicates.
    """
    replicates = len(miss)
    picks = np.random.default_rng(0).integers(replicates, size=(_RESAMPLES, replicates))
    resampled = [np.bincount(each, minlength=replicates) for each in picks]
    weights = np.vstack([np.ones(replicates), resampled])
    bias, square, coverage = (
        np.tensordot(weights, each, axes=1) / replicates for each in (miss, miss**2, 100 * covered)
    )
    # Ordered as the standardised bias is, without dividing by a spread that may be 0.
    against_other = bias**2 * square[:, :, ::-1]
    met = [
        against_other < against_other[:, :, ::-1],
        100 * np.abs(bias) < MOST_BIAS * truth,
        coverage > LEAST_COVERAGE,
    ]
    counts = np.hstack([each.sum(axis=(1, 3)) for each in met])
    return pd.DataFrame(
        {"count": counts[0], "mcse": counts[1:].std(axis=0, ddof=1)},
        pd.MultiIndex.from_product([CRITERIA, METHODS], names=["criterion", "method"]),
    )


def with_references(counts: pd.DataFrame, cutoffs: Sequence[str]) -> pd.DataFrame:
    """Add the `published` count where the run has all its shares, and theory's `limit`."""
    keys = counts.index.to_frame(index=False)
    comparable = (keys["size"] == PUBLISHED_SIZE) & (len(cutoffs) == len(CUTOFFS))
    printed = published().reindex(counts.index.droplevel("size")).to_numpy()
    limits = {name: _limiting_count(name, cutoffs) for name in keys["distribution"].unique()}
    has_limit = (keys["criterion"] == "PB") & (keys["method"] == "IMVNO")
    return counts.assign(
        published=np.where(comparable, printed, np.nan),
        limit=np.where(has_limit, keys["distribution"].map(limits), np.nan),
    )


@functools.cache
def published() -> pd.Series:
    """Table 2 by distribution, mechanism, criterion and method, with its misprint mended."""
    table = pd.read_csv(Path(__file__).with_name("table2.csv"), comment="#", index_col=[0, 1])
    table["SB OILLM"] = 20 - table["SB IMVNO"]
    table.columns = table.columns.str.split(expand=True).set_names(["criterion", "method"])
    return table.stack(["criterion", "method"])


def _limiting_count(distribution: str, cutoffs: Sequence[str]) -> int:
    bias = [DISTRIBUTIONS[distribution].limiting_bias(cutoff) for cutoff in cutoffs]
    return int(np.count_nonzero(np.abs(bias) < MOST_BIAS))
