"""One expression language, with R's meaning, for model formulas, conditions and derived columns.

`parse_expression` reads a condition or a derived column. For a model: `read_formula`, then
`model_frame`, then the frame's `matrix()`. The matrix is assembled here, so that a model can merge
identical rows before any dummy column exists. formulaic codes contrasts and `cr`, and never
sees a user's text.
"""

from pyimpute.formulas.expression import Expression, parse_expression
from pyimpute.formulas.formula import Formula
from pyimpute.formulas.frame import ModelFrame, model_frame
from pyimpute.formulas.nodes import quote_name, quote_value
from pyimpute.formulas.parsing import read_formula

__all__ = [
    "Expression",
    "Formula",
    "ModelFrame",
    "model_frame",
    "parse_expression",
    "quote_name",
    "quote_value",
    "read_formula",
]
