import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import pyimpute
from pyimpute import InputError

PUBLISHED = {
    "Q44": [283.5227, 230.7058, 150.2163, 118.3618, 82.3443, 52.4395],
    "Q59": [179.5074, 109.4441, 88.0584, 67.3443, 58.6335, 42.6095],
    "Q12": [44.3132, 29.4213, 35.4224, 29.6660],
    "Q30": [169.8321, 149.5152, 125.9653, 113.0258, 88.7663, 64.0518],
}


def on_counts(pi, never, ever, statistic="g2"):
    counts = np.array([never, ever])
    y, x = np.indices(counts.shape)
    return pi.maxsel(x.ravel() + 1, y.ravel(), weights=counts.ravel(), statistic=statistic)


def at_cut(events, size, all_events, total, statistic):
    cells = [events, size - events, all_events - events, total - size - all_events + events]
    margins = itertools.product((size, total - size), (all_events, total - all_events))
    pairs = [(cell, a * b / total) for cell, (a, b) in zip(cells, margins, strict=True)]
    if statistic == "g2":
        return 2 * sum(special.xlogy(seen, seen / due) for seen, due in pairs)
    return sum((seen - due) ** 2 / due for seen, due in pairs)


def exact_log_p(sizes, all_events, level, statistic):
    """Counts the surviving tables in whole numbers, so no tail is lost to rounding."""
    total, ways, size = sum(sizes), {0: 1}, 0
    for block in sizes:
        size, reached = size + block, {}
        choices = [math.comb(block, more) for more in range(block + 1)]
        for (count, before), more in itertools.product(ways.items(), range(block + 1)):
            if all_events - total + size <= count + more <= all_events:
                reached[count + more] = reached.get(count + more, 0) + before * choices[more]
        ways = {
            count: each
            for count, each in reached.items()
            if size == total or at_cut(count, size, all_events, total, statistic) < level - 1e-9
        }
    tables = math.comb(total, all_events)
    return math.log(tables - ways.get(all_events, 0)) - math.log(tables)


@pytest.mark.parametrize("item", PUBLISHED)
def test_ahmeds_tables(pi, item):
    table = pyimpute.datasets.tyrbs_crosstabs().query("item == @item")
    result = on_counts(pi, table["never"], table["ever"])
    assert_allclose(result.table["statistic"], PUBLISHED[item], atol=5e-5, rtol=0)
    assert (result.cutpoint, round(result.statistic, 4)) == (1, PUBLISHED[item][0])


@pytest.mark.parametrize("statistic", ["g2", "pearson"])
@given(table=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=5))
def test_p_value_equals_full_enumeration(statistic, table):
    table = np.array([level for level in table if any(level)]).reshape(-1, 2)
    assume(len(table) > 1 and table.sum(axis=0).all())
    sizes, total, events = table.sum(axis=1), table.sum(), table[:, 1].sum()
    tables = np.array([t for t in np.ndindex(*sizes + 1) if sum(t) == events])
    maxima = at_cut(tables.cumsum(1)[:, :-1], sizes.cumsum()[:-1], events, total, statistic).max(1)
    chances = special.comb(sizes, tables).prod(axis=1) / special.comb(total, events)
    result = on_counts(pyimpute, *table.T, statistic)
    assert result.p_value == pytest.approx(chances[maxima > result.statistic - 1e-9].sum(), 1e-11)


@pytest.mark.parametrize("statistic", ["g2", "pearson"])
@pytest.mark.parametrize(("levels", "slope"), [(400, 0), (400, 4), (400, 30), (60, 9), (5, 9)])
def test_tails_against_whole_number_arithmetic(statistic, levels, slope):
    stream = np.random.default_rng(levels + slope)
    x = stream.permutation(400) * levels // 400
    y = slope * (x / levels - 0.6) + stream.logistic(size=400) > 0
    result = pyimpute.maxsel(x, y, statistic=statistic)
    exact = exact_log_p(np.bincount(x).tolist(), int(y.sum()), result.statistic, statistic)
    assert result.log_p_value == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize("slope", [0.2, 1])
def test_100_000_distinct_values(slope):
    x = np.arange(100_000)
    y = slope * x / len(x) + np.random.default_rng(0).logistic(size=len(x)) > 1
    result, mirrored = pyimpute.maxsel(x, y), pyimpute.maxsel(-x, ~y)
    # The recursion run backwards shares no intermediate value with the one run forwards.
    assert result.log_p_value == pytest.approx(mirrored.log_p_value, abs=1e-7)
    one_cut = np.log(2) + special.log_ndtr(-np.sqrt(result.statistic))
    assert one_cut < result.log_p_value < one_cut + np.log(len(x))


def test_a_perfect_split_of_100_000_rows_has_two_tables():
    x = np.arange(100_000)
    result = pyimpute.maxsel(x, x >= 30_000)
    assert (result.cutpoint, result.p_value) == (29_999, 0)
    assert result.log_p_value == pytest.approx(math.log(2) - math.log(math.comb(100_000, 30_000)))
    assert "exp(-6" in repr(result) and len(repr(result)) < 3000


def test_one_cut_is_a_hypergeometric_tail(pi):
    result = on_counts(pi, [26_000, 24_000], [24_000, 26_000])
    tail = stats.hypergeom.logcdf(24_000, 100_000, 50_000, 50_000)
    assert result.log_p_value == pytest.approx(np.log(2) + tail, abs=1e-7)


def test_labels_gaps_and_ties(pi):
    levels = ["never", "rarely", "unchosen", "always"]
    x = pd.Categorical(["never", "rarely", "rarely", "always", None, "never"], levels, ordered=True)
    result = pi.maxsel(x, ["no", "yes", "yes", "no", "no", None])
    assert list(result.table.index) == ["never", "rarely"]
    assert (result.cutpoint, result.nobs, result.dropped_rows) == ("never", 4, 2)
    assert on_counts(pi, [2, 4], [1, 2]).p_value == 1


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, 2, 3], [1, 2, 3], {}, "exactly two"),
        ([1, 1], [0, 1], {}, "two values or more"),
        ([], [], {}, "two values or more"),
        ([1, 2], [0, 1, 1], {}, "one length"),
        (["low", "mid", "high"], [0, 1, 1], {}, "order of x"),
        ([1, "two", 3], [0, 1, 1], {}, "order of x"),
        ([1, 2], [0, 1], {"weights": [0.5, 1]}, "whole-number"),
        ([1, 2], [0, 1], {"weights": [1e9, 1]}, "past the limit"),
        ([1, 2], [0, 1], {"statistic": "gini"}, "Unknown statistic"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises(InputError, match=message):
        pyimpute.maxsel(x, y, **options)
