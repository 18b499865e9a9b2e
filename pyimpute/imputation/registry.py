"""The imputation methods. Flags, reports, `compare` and the common tests follow from this table."""

import pkgutil
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from pyimpute.cat.method_options import CatOptions
from pyimpute.chained.method_options import ChainedOptions
from pyimpute.dichotomies.method_options import MethodAOptions
from pyimpute.emb.method_options import EmbOptions
from pyimpute.mice.method_options import MiceOptions
from pyimpute.mix.method_options import MixOptions
from pyimpute.norm.method_options import NormOptions
from pyimpute.sampling.options import MethodOptions

if TYPE_CHECKING:
    from pyimpute.sampling.job import Draws, Job


@dataclass(frozen=True)
class Method:
    """A way to impute. Put one in `METHODS`, and `impute` takes its name.

    Attributes:
        sample: From a `Job` and the options to `Draws`; or that function's "module:name", to be
            imported when it is needed.
        options: The dataclass of its own options.
        r_package: The package that computes its twin in `rbridge`, if it has one.
        cuts_first: Whether `cutpoints=` apply before imputing rather than after.
        continuous: Whether it can impute measurements.
        proper: Whether its imputations give valid intervals for associations.
        as_stored: Whether it takes columns as R would: typed by their dtypes, with constant ones
            and unchosen levels left in.
        obeys, obeys_in_r: The rules that its sampler obeys itself on each engine, by option.
            Others are met before or after the draws where they can be, and otherwise refused.
        found: What becomes of the rules that can be found in the data.
        foresee: For a plan, the "module:name" of a function from a `Job` and the options to each
            column's model and predictors.
        chains: Whether it runs them through `sampling.spreading`, so that one table can be spread.
        terms: What its model relates, for `analyze`'s check and for reports: "main effects" only;
            the "margins" of a log-linear model, or each column's own "models", as its settings of
            those names hold them; or "unsaid", so that nothing is claimed.
        by_level: Whether each level of an ordered predictor has an effect of its own.
        design: Which of "weights", "strata" and "clusters" its model allows for; or the
            "module:name" of a function from its result to those. None where that is not known.
        words: For the methods paragraph, what follows "We created 20 imputed data sets by".
        types, assumption, caveat: Sentences for that paragraph: how it treats categories and skewed
            measurements; what it assumes, if not missing at random; and what it cannot do.
    """

    sample: "Callable[[Job, Any], Draws] | str"
    options: type[MethodOptions] = MethodOptions
    r_package: str = ""
    cuts_first: bool = False
    continuous: bool = True
    proper: bool = True
    as_stored: bool = False
    obeys: tuple[str, ...] = ()
    obeys_in_r: tuple[str, ...] = ()
    found: Literal["obeyed", "reported", "unsought"] = "reported"
    foresee: str = ""
    chains: bool = False
    terms: Literal["main effects", "margins", "models", "unsaid"] = "unsaid"
    by_level: bool = False
    design: Collection[str] | str | None = None
    words: str = ""
    types: str = ""
    assumption: str = ""
    caveat: str = ""

    @property
    def in_r(self) -> bool:
        return bool(self.r_package)

    def takes(self, option: str) -> bool:
        return any(each.name == option for each in fields(self.options))

    def draw(self, job: "Job", options: MethodOptions) -> "Draws":
        sample = self.sample
        return (pkgutil.resolve_name(sample) if isinstance(sample, str) else sample)(job, options)


# The rules that have an entry for each column.
RULES = ("applies", "derived", "bounds", "censored", "cluster_level")
_EVERY_RULE = (*RULES, "groups", "skips", "where")
_WHOLE_DESIGN = ("weights", "strata", "clusters")
_NORMAL: dict[str, Any] = {
    "chains": True,
    "terms": "main effects",
    "design": _WHOLE_DESIGN,
    **dict.fromkeys(("obeys", "obeys_in_r"), ("bounds", "groups")),
}

METHODS = {
    "chained": Method(
        "pyimpute.chained.method:sample",
        ChainedOptions,
        r_package="mice",
        obeys=_EVERY_RULE,
        found="obeyed",
        chains=True,
        foresee="pyimpute.chained.method:foresee",
        terms="models",
        by_level=True,
        design=_WHOLE_DESIGN,
        words="chained equations",
    ),
    "norm": Method(
        "pyimpute.norm.method:sample",
        NormOptions,
        r_package="norm",
        words="data augmentation under a multivariate normal model",
        **_NORMAL,
    ),
    "cat": Method(
        "pyimpute.cat.method:sample",
        CatOptions,
        r_package="cat",
        cuts_first=True,
        continuous=False,
        chains=True,
        terms="margins",
        by_level=True,
        design="pyimpute.cat.choice:design_parts",
        words="data augmentation under a multinomial model",
        types="Every variable was treated as categorical.",
    ),
    "mix": Method(
        "pyimpute.mix.method:sample",
        MixOptions,
        r_package="mix",
        chains=True,
        design="pyimpute.mix.method:design_parts",
        words="data augmentation under the general location model",
        types="The model takes categories as multinomial, and measurements as normal given them.",
    ),
    "emb": Method(
        "pyimpute.emb.method:sample",
        EmbOptions,
        r_package="Amelia",
        words="the EM algorithm under a multivariate normal model",
        **_NORMAL,
    ),
    "mice": Method(
        "pyimpute.mice.method:sample",
        MiceOptions,
        r_package="mice",
        proper=False,
        as_stored=True,
        foresee="pyimpute.mice.method:foresee",
        obeys=("where",),
        obeys_in_r=("where",),
        found="unsought",
        chains=True,
        terms="models",
        design="pyimpute.mice.method:design_parts",
        words="chained equations, with the algorithm of the R package mice",
    ),
    "method_a": Method(
        "pyimpute.dichotomies.method_a:sample",
        MethodAOptions,
        r_package="MASS",
        cuts_first=True,
        continuous=False,
        proper=False,
        terms="main effects",
        design=(),
        words="Method A, an ordinal regression on dichotomised predictors",
        types="Imputed variables were treated as ordered categories.",
        assumption="Method A's draws ignore each row's own answers.",
        caveat="It keeps only marginal shares: associations shrink, and intervals are too narrow.",
    ),
}
# The `method` of imputations that other software made.
IMPORTED = "imported"


def entry_of(method: str) -> Method:
    """A result's method. One that is not registered, or several joined, claim nothing."""
    return METHODS.get(method) or Method("")


def method_names(method: str) -> list[str]:
    """Those of a result, which may have several after `combine`."""
    return [method] if method in METHODS else method.split(" and ")
