"""What the simulation measured, in a short table and in words."""

import pandas as pd

from validation.papers.ahmed.hiding import CAUSE, CORRELATION, TRUTH

_SCENARIO = ("mechanism", "hidden")


def most_hidden(table: pd.DataFrame) -> float:
    return table.index.unique("hidden").max()


def summary(table: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Both distances, then the never-drinkers' share and the correlation with Q44."""
    columns = {
        ("G² from", "observed"): scores["thesis_g2"],
        ("G² from", "truth"): scores["truth_g2"],
    }
    for name, estimand in {"share never": "share 1", "correlation": CORRELATION}.items():
        measures = table.xs(estimand, level="estimand")
        columns[name, "bias (%)"] = measures["percentage_bias"]
        columns[name, "coverage"] = measures["coverage"]
    return pd.DataFrame(columns).round(1).rename("{:.0%}".format, level="hidden")


def verdict(table: pd.DataFrame, scores: pd.DataFrame) -> str:
    share = most_hidden(table)
    first, _ = _ranks(scores)
    bias = table.loc[("MCAR", share, "A", CORRELATION), "percentage_bias"]
    return (
        f"The thesis's G² ranks Method A first in {first.sum()} of {len(first)} scenarios. "
        f"With {share:.0%} of Q39 missing completely at random, that method keeps only "
        f"{100 + bias:.0f}% of its correlation with {CAUSE}."
    )


def criterion(scores: pd.DataFrame) -> str:
    share = most_hidden(scores)
    first, last = _ranks(scores)
    hardest = scores.xs(("MAR", share), level=_SCENARIO)
    observed, true = hardest["thesis_g2"], hardest["truth_g2"]
    random = scores["truth_g2"].xs(("MCAR", share), level=_SCENARIO)
    return (
        "It rewards imputations that copy the observed shares, not imputations that are right: it "
        "never sees the missing answers, nor any other item. Under MAR the missing answers differ "
        "from the observed ones, and G² punishes a method for finding that out. Under MAR it "
        f"ranks Method A first at {first['MAR'].sum()} of the {len(first['MAR'])} shares hidden, "
        f"while A is furthest from the true shares at {last['MAR'].sum()}. With {share:.0%} "
        f"hidden it gives A {observed['A']:.1f}, chained {observed['chained']:.1f} and the true "
        f"answers themselves {observed[TRUTH]:.1f}; from the true shares, A is {true['A']:.1f} "
        f"away and chained {true['chained']:.1f}. Under MCAR the observed shares are the right "
        f"ones to copy, and those distances are {random['A']:.1f} and {random['chained']:.1f}."
    )


def associations(table: pd.DataFrame, scores: pd.DataFrame) -> str:
    share = most_hidden(table)
    imputed = scores["imputed_correlation"].xs(("MCAR", share), level=_SCENARIO)
    measures = table.xs((share, CORRELATION), level=["hidden", "estimand"])
    bias, coverage = measures["percentage_bias"], measures["coverage"]
    return (
        "It erases them in the rows that it imputes, since every gap is drawn from the same "
        "averaged probabilities, whatever the row's other answers. With "
        f"{share:.0%} hidden under MCAR, its imputed Q39 has a correlation of {imputed['A']:z.2f} "
        f"with {CAUSE}, against {imputed[TRUTH]:.2f} for the true answers. Over all rows the "
        f"correlation is biased by {bias['MCAR', 'A']:+.0f}% under MCAR and "
        f"{bias['MAR', 'A']:+.0f}% under MAR, and 95% intervals cover the truth "
        f"{coverage['MCAR', 'A']:.0f}% and {coverage['MAR', 'A']:.0f}% of the time. For chained "
        f"the biases are {bias['MCAR', 'chained']:+z.1f}% and {bias['MAR', 'chained']:+z.1f}%, "
        f"and the coverages {coverage['MCAR', 'chained']:.1f}% and "
        f"{coverage['MAR', 'chained']:.1f}%."
    )


def _ranks(scores: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """For each scenario, whether A is best by the thesis's G², and whether worst by the truth."""
    methods = scores.unstack("method").drop(columns=TRUTH, level="method")
    observed, true = methods["thesis_g2"], methods["truth_g2"]
    return observed["A"] == observed.min(axis=1), true["A"] == true.max(axis=1)
