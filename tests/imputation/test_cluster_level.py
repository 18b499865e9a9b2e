"""A household's answer is one value, whichever rules tie it to its members' answers."""

import numpy as np
import pandas as pd
import pytest

import pyimpute

pytestmark = pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def homes(rng):
    home = np.repeat(np.arange(1200), rng.integers(1, 6, 1200))
    z, noise = rng.normal(size=(2, 1200))[:, home]
    wealth = z + noise
    x = wealth / 2 + rng.normal(size=len(home))
    return pd.DataFrame({"home": home, "z": z, "x": x, "wealth": wealth})


def completed(full, rng, shared, hidden, **options):
    """With 35% of the homes lacking each shared column, and 35% of rows each `hidden` one."""
    gaps = {name: rng.random(1200)[full["home"]] for name in shared}
    gaps |= {name: rng.random(len(full)) for name in hidden}
    data = full.assign(**{name: full[name].mask(dice < 0.35) for name, dice in gaps.items()})
    imps = pyimpute.impute(data, m=3, seed=1, cluster="home", cluster_level=shared, **options)
    assert not [note for note in imps.notes if " rows " in note and "rule" in note]
    for frame in imps:
        assert frame.groupby("home")[shared].nunique().max(axis=None) == 1
    return pd.concat(imps)


@pytest.mark.parametrize(
    ("answers", "condition"),
    [
        (lambda wealth: np.where(wealth > 0, "yes", "no"), "wealth == 'yes'"),
        (lambda wealth: np.digitize(wealth, [0, 1]), "wealth > 0"),
        (lambda wealth: np.ceil(10 * wealth), "wealth > 0"),
        (lambda wealth: np.ceil(10 * wealth), "wealth > 0 & x > 0"),
    ],
)
def test_its_members_silence_does_not_bias_a_gate(homes, rng, answers, condition):
    homes["wealth"] = answers(homes["wealth"])
    homes["miles"] = (homes["x"] + rng.normal(size=len(homes))).where(homes.eval(condition))
    done = completed(homes, rng, ["wealth"], ["miles"], applies={"miles": condition})
    assert done["miles"].notna().equals(done.eval(condition))
    assert done["miles"].notna().mean() == pytest.approx(homes["miles"].notna().mean(), abs=0.01)


def test_a_band_that_one_member_gave_holds_for_all(homes, rng):
    homes["band"] = np.where(homes["wealth"] > 0, "high", "low")
    derived = {"band": "ifelse(wealth > 0, 'high', 'low')"}
    done = completed(homes, rng, ["wealth"], ["band"], derived=derived)
    assert (done["wealth"] > 0).equals(done["band"] == "high")


def test_a_member_whose_gate_is_imputed_gets_the_known_answer(homes, rng):
    homes["asked"] = np.where(rng.random(len(homes)) < 0.6, "yes", "no")
    homes["wealth"] = homes["wealth"].where(homes["asked"] == "yes")
    homes.loc[rng.random(len(homes)) < 0.3, ["asked", "wealth"]] = np.nan
    done = completed(homes, rng, ["wealth"], [], applies={"wealth": "asked == 'yes'"})
    assert done["wealth"].notna().equals(done["asked"] == "yes")


@pytest.mark.parametrize("shared", [["wealth"], ["wealth", "wage"]])
def test_a_part_of_a_known_total_moves_with_its_whole_cluster(homes, rng, shared):
    wage, gift = rng.normal(30, 8, (2, len(homes))).round()
    homes["wealth"] = (60 + 10 * homes["wealth"]).round()
    homes = homes.assign(wage=wage[homes["home"]] if "wage" in shared else wage, gift=gift)
    parts = ["wealth", "wage", "gift"]
    homes["total"] = homes[parts].sum(axis=1)
    hidden = [name for name in (*parts, "total") if name not in shared]
    done = completed(homes, rng, shared, hidden, derived={"total": "wealth + wage + gift"})
    assert done["total"].equals(done[parts].sum(axis=1))
    np.testing.assert_allclose(done[parts].std(), homes[parts].std(), rtol=0.04)


def test_a_draw_pressed_against_its_bound_avoids_a_barred_value_there(homes, rng):
    age = rng.integers(18, 80, 1200).astype(float)[homes["home"]]
    data = homes[["home"]].assign(age=age, x=age + homes["x"], works=(age > 18) & (homes["x"] > 0))
    lacking = data["home"] < 20
    data.loc[lacking, ["age", "x"]] = np.nan, 5.0
    data.loc[lacking, "works"] = ~data["home"].duplicated()
    rules = {"bounds": {"age": (18, None)}, "skips": [({"age": 18}, {"works": False})]}
    rules |= {"cluster_level": ["age"], "find_rules": False}
    imps = pyimpute.impute(data, m=2, seed=1, cluster="home", find_terms=False, **rules)
    assert imps.imputed("age").min(axis=None) == 19
    assert imps[0].groupby("home")["age"].nunique().max() == 1
