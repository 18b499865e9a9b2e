"""What the default imputes for NHANES, beside the answers of people of the same age."""

import numpy as np
import pandas as pd
import pytest

import pyimpute
from pyimpute.chained.coding import code_column
from pyimpute.data.columns import Column
from validation.rules.nhanes import DESIGN

COUNTS = ["AlcoholDay", "AlcoholYear", "SexAge", "SexNumPartnLife", "SexNumPartYear"]


@pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")
def test_long_tails_do_not_run_away_and_children_keep_their_build(nhanes):
    imps = pyimpute.impute(nhanes, m=2, seed=1, iterations=4, **DESIGN)

    def both(column, youngest, oldest):
        within, gaps = nhanes.Age.between(youngest, oldest), nhanes[column].isna()
        cells = pd.concat(each[column][within & gaps] for each in imps)
        return nhanes[column][within & ~gaps], cells.dropna()

    for column in COUNTS:
        answers, cells = both(column, 20, 60)
        assert abs(cells.mean() - answers.mean()) < answers.std(), column
    answers, cells = both("BMICatUnder20yrs", 2, 8)
    assert np.mean(cells == "Obese") == pytest.approx(np.mean(answers == "Obese"), abs=0.12)


def test_a_long_tail_predicts_no_further_than_its_last_answer(nhanes):
    """Only those with a small first sample gave a second, so its gaps lie beyond its answers."""
    answers = nhanes.UrineVol2.dropna().to_numpy(float)
    coding = code_column(Column("UrineVol2", "continuous", ""), answers)
    inside, last, beyond = coding.features(answers.max() * np.array([0.9, 1, 3])).T
    assert (inside != last).all()
    np.testing.assert_array_equal(beyond, last)
