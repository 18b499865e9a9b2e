"""Input that R's cat miscounts, crashes on or hangs on is refused before any engine sees it."""

import time

import numpy as np
import pandas as pd
import pytest

from pyimpute import InputError
from validation.synthetic import ordinal_data, with_gaps

DATA = pd.DataFrame({"a": [1, 1, 2, 2, None], "b": [1, None, 1, 2, 2]})


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("em", {"counts": [1, 2.5, 1, 1, 1]}, "row 1 has 2.5"),
        ("em", {"counts": [1, -1, 1, 1, 1]}, "not negative"),
        ("em", {"counts": [1, 2]}, "each of 5 rows"),
        ("em", {"counts": [2**31] * 5}, "must sum to"),
        ("em", {"counts": "n"}, "Unknown column in counts"),
        ("em", {"margins": [("a", "c")]}, "Unknown column in margins"),
        ("em", {"margins": [1, 2, 0, 3]}, "list of tuples"),
        ("em", {"margins": ("a", "b")}, "list of tuples"),
        ("em", {"prior": [1, 1, 1, 1]}, r"shape \(2, 2\)"),
        ("em", {"prior": -1}, "not negative"),
        ("em", {"prior": 0.5}, "no mode"),
        ("em", {"start": np.ones(3)}, r"shape \(2, 2\)"),
        ("em", {"start": np.zeros((2, 2))}, "zero in every cell"),
        ("em", {"tol": np.nan}, "tol must"),
        ("em", {"structural_zeros": [{"a": 2, "b": 1}]}, "a = 2.0, b = 1.0, which is a structural"),
        ("em", {"structural_zeros": [{"a": 3}]}, "Unknown level of column 'a'"),
        ("em", {"structural_zeros": [(1, 2)]}, "combinations that cannot occur"),
        ("da", {"prior": 0}, "improper"),
        ("da", {"steps": 0}, "steps must"),
        ("da", {"steps": 3, "thin": 5}, "at least 5"),
        ("da", {"steps": 10**10}, "Raise thin="),
        ("ipf", {"margins": [("a",), ("b",)]}, "needs complete data"),
        ("loglik", {"probabilities": np.ones((2, 2))}, "sum to 1"),
        ("impute", {"probabilities": [[0, 0], [0.5, 0.5]]}, "probabilities rule out"),
    ],
)
def test_bad_options(pi, function, options, message):
    with pytest.raises(InputError, match=message):
        getattr(pi.cat, function)(DATA, **options)


def test_an_incomplete_row_with_no_possible_cell_is_named(pi):
    data = pd.DataFrame({"a": [1, 1, 2], "b": [1, 2, None]})
    with pytest.raises(InputError, match="A row has a = 2, which"):
        pi.cat.impute(data, [[0.5, 0.5], [0, 0]])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([0.5, 1, 2, 3, 4], "'c' is not categorical"),
        (list("vwxyz"), "'c' is not categorical"),
        ([np.nan] * 5, "'c' has no observed value"),
    ],
)
def test_bad_columns(pi, column, message):
    with pytest.raises(InputError, match=message):
        pi.cat.em(DATA.assign(c=column))


@pytest.mark.parametrize(("levels", "cells"), [([5] * 14, 5**14), ([2] * 70, 2**70)])
def test_a_huge_table_is_refused_at_once(pi, levels, cells):
    data = with_gaps(ordinal_data(200, levels), 0.1)
    began = time.process_time()
    for call in (pi.cat.em, pi.cat.da):
        with pytest.raises(InputError, match=f"{cells:,} cells.*chained"):
            call(data)
    with pytest.raises(InputError, match=f"{cells:,} cells.*chained"):
        pi.impute(data, "cat", margins="saturated")
    with pytest.raises(InputError, match=r"cells.*chained"):
        pi.impute(data, "cat")
    assert time.process_time() - began < 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"continuous": "a"}, "cutpoints="),
        ({"prior": 0}, "one positive number"),
        ({"prior": np.ones((2, 2))}, "cat.da and cat.impute"),
        ({"steps": 0}, "steps must"),
        ({"margins": [("a", "c")]}, "Unknown column in margins"),
        ({"structural_zeros": {"a": 2, "b": 1}}, "a = 2.0, b = 1.0, which is a structural"),
    ],
)
def test_bad_imputation_options(pi, options, message):
    with pytest.raises(InputError, match=message):
        pi.impute(DATA, "cat", **options)
