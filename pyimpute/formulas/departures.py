"""Where a formula would give other numbers than R's, the user is told or it is refused."""

import numpy as np
import pandas as pd

from pyimpute._support.errors import InputError, listed
from pyimpute.formulas.expression import parse_expression
from pyimpute.formulas.frame import ModelFrame
from pyimpute.formulas.nodes import Call, quote_name, to_text, walk

_SUMMARIES = ("mean", "median", "sd", "var", "min", "max", "sum", "quantile")


def departure_notes(cases: ModelFrame) -> list[str]:
    """The same model under other contrasts, and the columns that `.` passed over."""
    notes = []
    ordered = [
        each.name if each.code else quote_name(each.name)
        for each, coding in cases.codings.items()
        if coding.ordered and (each.code is None or each.calls("ordered"))
    ]
    if ordered:
        notes.append(
            f"Ordered levels are each set against the first: {', '.join(ordered)}. For R's "
            f"polynomial contrasts, write C({ordered[0]}, contr.poly)."
        )
    if passed := cases.formula.passed_over:
        notes.append(f"Unlike in R, the formula's . leaves out {listed(passed)}.")
    return notes


def require_same_summaries(cases: ModelFrame, new_rows: pd.DataFrame) -> None:
    """R takes the mean in `I(x - mean(x))` from the new rows, which spoils its predictions."""
    for variable in (*cases.formula.predictors, *cases.formula.offsets):
        if variable.code is None or not all(name in new_rows for name in variable.columns):
            continue
        columns = {str(name): new_rows[name] for name in variable.columns}
        for node in walk(variable.code.tree):
            if not (isinstance(node, Call) and node.function in _SUMMARIES):
                continue
            text = to_text(node)
            fitted = np.ravel(cases.state[text]["value"]).astype(float)
            try:
                same = np.allclose(parse_expression(text).vector(columns).data, fitted, atol=0)
            except InputError:
                same = False
            if not same:
                raise InputError(
                    f"In {variable.name}, R would take {text} afresh from the new rows, and so "
                    "predict from another model. Write the fit's value in its place "
                    f"({', '.join(f'{each:.10g}' for each in fitted)}), or use center() or scale()."
                )
