"""The options of `impute(method="mice")`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from pyimpute._support.errors import InputError, option, require_count, require_fraction
from pyimpute.sampling.options import MethodOptions, flag

if TYPE_CHECKING:
    import pandas as pd

    from pyimpute.conditionals import Conditional, JointConditional
    from pyimpute.data.columns import Names

Model: TypeAlias = "str | Conditional | JointConditional"
Models: TypeAlias = "Model | Mapping[Hashable, Model] | Sequence[Model] | pd.Series"
Blocks: TypeAlias = "Mapping[Hashable, Names] | Sequence[Names]"
Formulas: TypeAlias = "str | Sequence[str] | Mapping[Hashable, str]"
Post: TypeAlias = "Mapping[Hashable, str | Callable[[pd.DataFrame], Any]]"

# These copy an observed value, so that whole numbers stay whole.
_COPYING = ("", "pmm", "midastouch", "sample", "cart", "rf", "2lonly.pmm", "logreg")


@dataclass(frozen=True, kw_only=True)
class MiceOptions(MethodOptions):
    """The options of `impute(method="mice")`, with mice's name for each in brackets.

    Attributes:
        models: (method) One of mice's method names for every block, or one for each block by name
            or in order. "" imputes nothing, and "~ expression" is a passive term.
        default_models: (defaultMethod) For numbers, two levels, unordered and ordered levels.
        model_options: (blots, ...) Maps a block, or a model's name, to that model's arguments.
        predictors: (predictorMatrix) A frame of codes with a row for each block; or a mapping from
            a block to its predictors, or to their codes; or the predictors of every block.
        quickpred: Choose the predictors by `pi.mice.quickpred`, with this least correlation.
        blocks: Lists of columns that share a model, perhaps by name. Only these are imputed.
        formulas: A formula for each block, such as "bmi ~ age * sex".
        visits: (visitSequence) Blocks in order, or "roman", "arabic", "monotone" or "revmonotone".
            By default from left to right, with passive terms last.
        post: Maps a column to what replaces its draws: an expression, or a function of the rows
            just imputed.
        holdout: (ignore) The rows that are imputed but inform no model: a condition, or True or
            False for each row.
        start: (data.init) A complete frame, from which every chain starts.
        iterations: (maxit) Sweeps through the blocks. 0 is a dry run.
        donors: How many nearest rows predictive mean matching chooses among.
        remove_constant, remove_collinear: Whether to set such columns aside, unimputed.
        eps: At each visit, the least variance of a predictor, and the least ratio of the
            eigenvalues of their correlations. 0 keeps every predictor.
    """

    models: Models | None = flag("[COLUMN=]NAME", "a column's model, or that of all")
    default_models: Sequence[str] = flag(
        "NAMES", "the models for each of the four types", ("pmm", "logreg", "polyreg", "polr")
    )
    model_options: Mapping[Hashable, Mapping[str, Any]] | None = flag(
        "NAME:OPTION=VALUE", "an argument of a block's model, or of a model by name"
    )
    predictors: pd.DataFrame | Mapping[Hashable, Any] | Names = flag(
        "[COLUMN=]COLUMNS", "a column's predictors, or a .csv file of the predictor matrix"
    )
    quickpred: float | None = flag("NUMBER", "keep the predictors with this correlation")
    blocks: Blocks | None = flag("TERM", "columns that share a model")
    formulas: Formulas | None = flag("FORMULA", "a block's formula")
    visits: str | Sequence[Hashable] | None = flag("NAMES", "the blocks in order, or 'monotone'")
    post: Post | None = flag("COLUMN=RULE", "what replaces a column's draws")
    holdout: Any = flag("CONDITION", "rows that are imputed but inform no model")
    start: pd.DataFrame | None = flag("FILE", "complete data to start from")
    iterations: int = flag("COUNT", "sweeps of the columns", 5)
    donors: int | None = flag("COUNT", "donors for matching")
    remove_constant: bool = flag("", "set constant columns aside", True)
    remove_collinear: bool = flag("", "set collinear columns aside", True)
    eps: float = flag("NUMBER", "the bar for dropping dependent predictors", 1e-4)

    def __post_init__(self) -> None:
        require_count("iterations", self.iterations, least=0)
        require_count("donors", 1 if self.donors is None else self.donors)
        defaults = self.default_models
        if isinstance(defaults, str) or not isinstance(defaults, Sized) or len(defaults) != 4:
            raise InputError(
                f"{option('default_models')} takes four names: for numbers, two levels, unordered "
                "levels and ordered levels."
            )
        for name in ("eps", "quickpred"):
            if value := getattr(self, name):
                require_fraction(name, value)

    def storable(self, frame: pd.DataFrame) -> pd.DataFrame:
        """As in R, a column of integers becomes one of doubles if its model gives fractions."""
        whole = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iu"]
        widened = [name for name in whole if self._gives_fractions(name) and frame[name].hasnans]
        return frame.astype(dict.fromkeys(widened, float)) if widened else frame

    def _gives_fractions(self, name: Hashable) -> bool:
        given: Any = self.models
        models = list(self.default_models)[:1]
        if hasattr(given, "keys") and not (self.blocks or self.formulas):
            models = [given[name]] if name in given else models
        elif hasattr(given, "keys"):
            models += dict(given).values()
        elif given is not None:
            models = list(given) if isinstance(given, list | tuple) else [given]
        posted = isinstance(self.post, Mapping) and name in self.post
        return posted or not all(isinstance(each, str) and each in _COPYING for each in models)
