"""R-style model formulas: `read_formula`, then `model_frame`, then the frame's `matrix()`.

formulaic parses a formula and supplies its transforms and contrasts. The matrix is assembled here,
so that a model can merge identical rows before any dummy column exists.
"""

from pyimpute.formulas.frame import ModelFrame, model_frame
from pyimpute.formulas.parsing import Formula, read_formula

__all__ = ["Formula", "ModelFrame", "model_frame", "read_formula"]
