"""The analyses in words."""

import re
from collections.abc import Iterator

import numpy as np

from pyimpute.analysis.margins import Margins
from pyimpute.analysis.models.mixed import BY_PAIRS
from pyimpute.analysis.models.registry import usual_link
from pyimpute.analysis.pooling.joint_tests import JointTest
from pyimpute.analysis.pooling.pooled import Pooled
from pyimpute.analysis.sensitivity import TippingPoint
from pyimpute.reports.analyses import Analyses, design_of, formula_of
from pyimpute.reports.result_tables import Beside, cases_of
from pyimpute.reports.table_one import Table1
from pyimpute.reports.wording import Labels, counted, series
from pyimpute.survey.design import Design

_MODELS = {
    "linear": "linear regression",
    "logistic": "logistic regression",
    "polr": "proportional-odds regression",
    "poisson": "Poisson regression",
    "cox": "Cox regression",
    "multinomial": "multinomial logistic regression",
    "gamma": "gamma regression",
    "negative_binomial": "negative binomial regression",
    "log_binomial": "log-binomial regression",
    "modified_poisson": "modified Poisson regression",
    "mixed": "linear mixed model",
}
_REPLICATES = {
    "brr": "balanced repeated replication",
    "fay": "Fay's balanced repeated replication",
    "jk1": "the jackknife",
    "jkn": "the stratified jackknife",
    "bootstrap": "the bootstrap",
    "sdr": "successive difference replication",
}


def analysis_sentences(analyses: Analyses, label: Labels) -> Iterator[str]:
    pooled = [each for each in analyses.pooled if each.m > 1]
    for at, text in enumerate(dict.fromkeys(filter(None, (_model(e, label) for e in pooled)))):
        yield f"{'We also' if at else 'In each imputed data set we'} fitted {text}."
    yield from _exclusions([each for each in pooled if each.samples])
    designs = [design_of(each) for each in pooled]
    known = list(dict.fromkeys(_design(each) for each in designs if each))
    if known and all(designs) and len(known) == 1:
        yield f"Estimates {known[0]}."
    else:
        yield from (f"Some estimates {each}." for each in known)
    if analyses.imps.design and any(each is not None and not each for each in designs):
        yield "Some estimates set the survey design aside."
    yield from _margins([each for each in pooled if isinstance(each, Margins)])
    if pooled:
        finite = all(np.isfinite(each.estimates.df_complete).all() for each in pooled)
        df = ", with Barnard and Rubin's degrees of freedom" * finite
        yield f"Estimates were combined by Rubin's rules{df}."
    if analyses.of_kind(Table1):
        yield "Descriptive statistics were averaged over the imputed data sets."
    if tests := sorted({test.method for test in analyses.of_kind(JointTest)}):
        yield f"Joint tests were pooled by the {series(tests)} method{'s' * (len(tests) > 1)}."
    if compared := [each for each in analyses.of_kind(Beside) if each.complete]:
        sizes = sorted({cases_of(each.complete) for each in compared if each.complete.samples})
        rows = f" ({series(f'{size:,.0f}' for size in sizes)} rows in the models)" * bool(sizes)
        which = "the" if len(compared) == len(pooled) else "some"
        yield f"For comparison, we repeated {which} analyses on complete cases{rows}."
    for each in analyses.of_kind(TippingPoint):
        yield (
            "To test sensitivity to the missing-at-random assumption, we shifted the imputed "
            f"values of {label(each.shifted.column.name)} by {each.table.index[0]:g} to "
            f"{each.table.index[-1]:g} ({each.shifted.unit})."
        )


def model_name(pooled: Pooled) -> str | None:
    """Such as "logistic regression", for a result that comes from `analyze`."""
    if pooled.call is None or not (name := pooled.call.first.model):
        return None
    link = pooled.call.first.arguments.get("link")
    if link not in (None, usual_link(name)):
        kind = {"logistic": "binary", "polr": "ordinal"}.get(name, name)
        return f"{link}-link {_MODELS.get(kind, f'{kind} regression')}"
    return _MODELS.get(name, f"{name.replace('_', ' ')} model")


def _model(pooled: Pooled, label: Labels) -> str | None:
    if not (formula := formula_of(pooled)) or not (name := model_name(pooled)) or not pooled.call:
        return None
    given = pooled.call.first.arguments
    terms = [" × ".join(label(each.name) for each in term) for term in formula.terms]
    text = f"{'an' if name[0] in 'aeiou' else 'a'} {name} of {label(formula.response.name)}"
    text += f" on {series(terms)}" * bool(terms) + ", with a weak penalty" * given["augment"]
    specials = {
        "with events given by": [formula.event],
        "with delayed entry at": [formula.entry],
        "stratified by": formula.strata,
        "with the offset": formula.offsets,
    }
    for words, variables in specials.items():
        if names := [re.sub(r"^offset\((.*)\)$", r"\1", each.name) for each in variables if each]:
            text += f", {words} {label.of(names)}"
    if formula.random:
        text += f", with random effects ({formula.text})"
        if pooled.fits:
            paired = any(BY_PAIRS in note for note in pooled.notes)
            text += ", by weighted pairwise estimating equations" if paired else ", by REML"
    if isinstance(subset := given.get("subset"), str):
        text += f", in the subpopulation where {subset}"
    elif subset is not None:
        text += ", in a subpopulation"
    return text + ", separately in each group" * (given.get("by") is not None)


def _exclusions(models: list[Pooled]) -> Iterator[str]:
    """The rows that the models lost to gaps, even after imputation."""
    sampled = [np.mean([sample.sampled.sum() for sample in each.samples]) for each in models]
    lost = [round(rows - cases_of(each)) for rows, each in zip(sampled, models, strict=True)]
    if any(lost):
        most = "Up to " * (len(set(lost)) > 1)
        yield f"{most}{counted(max(lost), 'row')} with gaps that remained had to be excluded."
    elif lost:
        yield f"No row was excluded from the model{'s' * (len(lost) > 1)} for missing values."


def _design(design: Design) -> str:
    weighted = "weights" in design or "fpc" in design
    text = "were weighted, with" if weighted else "had"
    if "replicates" in design:
        method = _REPLICATES.get(design.replicate_type or "", "replication")
        return f"{text} variances by {method} ({np.shape(design.replicates)[-1]} replicate weights)"
    parts = {"strata": "strata", "cluster": "clusters", "fpc": "finite populations"}
    allowed = series(words for part, words in parts.items() if part in design)
    return f"{text} design-based variances" + f" that allowed for the {allowed}" * bool(allowed)


def _margins(results: list[Margins]) -> Iterator[str]:
    if not results:
        return
    slopes = " and average slopes" * any(each.slope for each in results)
    yield f"Predictive margins{slopes} were taken over the rows analysed."
    if len({each.unconditional for each in results}) == 1:
        yield (
            "Their variances allowed for the sampling of the covariates (Graubard and Korn 1999)."
            if results[0].unconditional
            else "Their variances were by the delta method, with the covariates fixed."
        )
    if any(each.kind == "ratio" for each in results):
        yield "Their ratios were pooled on the logarithmic scale."
    if any(each.over_time for each in results):
        yield "The variances of survival included that of the baseline hazard."
