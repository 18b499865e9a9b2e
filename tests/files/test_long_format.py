import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pyimpute import InputError, files


@pytest.fixture
def imps(hot_deck, tyrbs):
    data = tyrbs.assign(
        id=np.arange(len(tyrbs)),
        flag=pd.array([True, None, False, True] * 385),
        count=pd.array([None, *range(1539)], "Int32"),
        note=["one", None] * 770,
    )
    return hot_deck(data, ignore=["note"])


def test_long_format_comes_back_whatever_the_order_of_its_rows(imps):
    long = imps.long(include=True)
    back = files.from_long(long.sort_values([".id", ".imp"], ascending=[True, False]))
    assert_frame_equal(back.long(include=True), long)
    assert back.types["imputed"].equals(imps.types["imputed"])
    assert back.types.loc["id", "reason"] == "identifier"

    shuffled = pd.concat([long[:1540], long[1540:].sample(frac=1, random_state=1)])
    assert_frame_equal(files.from_long(shuffled)[2], imps[2])


def test_without_the_incomplete_data_the_cells_that_vary_are_the_gaps():
    long = pd.DataFrame({"imp": [1, 1, 2, 2], "x": [5, 6, 5, 7], "ok": [True, True, False, True]})
    back = files.from_long(long)
    assert back.data.isna().to_numpy().tolist() == [[False, True], [True, False]]
    assert back[1].to_dict("list") == {"x": [5, 7], "ok": [False, True]}
    assert "absent" in back.notes[0]


def test_an_observed_cell_that_was_changed_is_reported():
    back = files.from_long(pd.DataFrame({".imp": [0, 1, 2], "x": [1.5, 1.4, 1.7]}))
    assert [frame["x"][0] for frame in back] == [1.4, 1.7]
    assert "'x'" in back.notes[0]


@pytest.mark.parametrize(
    ("long", "cause"),
    [
        ({"x": [1, 2]}, "imp="),
        ({".imp": [0, 0], "x": [1, 2]}, "no imputations"),
        ({".imp": [1, 1, 2], "x": [1, 2, 3]}, "imputation 2 has 1"),
        ({".imp": [1, 1, 2, 2], ".id": [1, 2, 1, 3], "x": 1}, "each value of '.id' once"),
        ({".imp": [1, 2], "x": [None, 2]}, "'x' is filled in some"),
    ],
)
def test_what_is_not_a_set_of_imputations_is_refused(long, cause):
    with pytest.raises(InputError, match=cause):
        files.from_long(pd.DataFrame(long))


def test_separate_files_must_be_of_the_same_data(saved):
    one, other = saved("a,b\n1,2\n", "one.csv"), saved("a,c\n1,2\n", "other.csv")
    with pytest.raises(InputError, match="'b', 'c'"):
        files.read_imputations([one, other])
    with pytest.raises(InputError, match="twice"):
        files.read_imputations([one, one])
