"""How often a rule is found where there is none, and how often a planted one is recovered."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyimpute.formulas import parse_expression
from pyimpute.imputation.preparation import findings_of
from validation.rules.tables import MECHANISMS, PLANTS, Planted, with_rule, without_rules


def false_rules(sizes: Sequence[int], tables: int, seed: int = 0) -> pd.DataFrame:
    """For each mechanism and number of rows, how many of the tables gave any rule."""
    counts = pd.DataFrame(0, list(MECHANISMS), list(sizes))
    for place, mechanism in enumerate(MECHANISMS):
        for rows in sizes:
            for table in range(tables):
                rng = np.random.default_rng([seed, place, rows, table])
                data = without_rules(rows, mechanism, rng)
                counts.loc[mechanism, rows] += bool(findings_of(data, {}))
    return counts


def recovered_rules(sizes: Sequence[int], tables: int, seed: int = 0) -> pd.DataFrame:
    """For each kind of rule and number of rows, in how many of the tables it was found."""
    counts = pd.DataFrame(0, PLANTS, list(sizes))
    for place, plant in enumerate(PLANTS):
        for rows in sizes:
            for table in range(tables):
                rng = np.random.default_rng([seed, place, rows, table])
                counts.loc[plant, rows] += is_recovered(with_rule(rows, plant, rng))
    return counts


def is_recovered(planted: Planted) -> bool:
    """Whether a rule that involves `y` is right in 99% of the rows, the hidden cells included."""
    whole = planted.complete.assign(y=planted.truth)
    for finding in findings_of(planted.data, {}):
        if finding.option != planted.option or not isinstance(finding.value, str):
            continue
        rule = parse_expression(finding.value)
        if finding.option == "applies" and finding.column == "y":
            return bool(np.mean(rule.holds(whole) == planted.truth) >= 0.99)
        if finding.option == "derived" and "y" in (finding.column, *rule.columns):
            return bool(np.mean(abs(rule.evaluate(whole) - whole[finding.column]) < 0.06) >= 0.99)
    return False
