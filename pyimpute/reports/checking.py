"""Whether the imputations can be relied on, and what only the authors can add."""

from collections.abc import Iterator
from contextlib import suppress

from pyimpute import diagnostics
from pyimpute._support.errors import InputError
from pyimpute.analysis.sensitivity import TippingPoint
from pyimpute.imputation.registry import IMPORTED
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.ruling import said
from pyimpute.reports.analyses import Analyses
from pyimpute.reports.imputation_model import converged, says_types
from pyimpute.reports.interactions import left_to_authors
from pyimpute.reports.result_tables import Beside
from pyimpute.reports.wording import number

_MIXED = 1.1


def diagnostic_lines(imps: Imputations, analyses: Analyses) -> Iterator[str]:
    if (verdict := converged(imps)) is not None:
        yield f"The method's own check of convergence {'passed' if verdict else 'did not pass'}."
    with suppress(InputError):
        if len(r_hat := diagnostics.convergence(imps)["r_hat"].dropna()):
            yield (
                f"The largest R-hat is {r_hat.max():.2f}, for {r_hat.idxmax()}. Values well over "
                f"{_MIXED} call for longer chains, though short chains give noisy ones."
            )
    if pooled := [each for each in analyses.pooled if each.m > 1]:
        worst = max(each.table["fmi"].max() for each in pooled)
        yield f"The largest fraction of missing information is {number(worst, 2)}."
        # Results with no variance between imputations have an fmi that comes from their df alone.
        needed = max((e.imputations_needed() for e in pooled if e.table["riv"].any()), default=2)
        yield (
            f"For standard errors that vary by under 5% between seeds, von Hippel's (2020) rule "
            f"asks for {needed:,} imputations; there are {imps.m:,}."
        )
    for finding in imps.findings:
        yield f"Rule found: {said(finding)}. {finding.evidence}"
    yield from imps.notes


def for_authors(imps: Imputations, analyses: Analyses) -> Iterator[str]:
    """Those of Sterne et al.'s items that the results do not hold."""
    yield "Give any further reasons why values are missing, and the exclusions before these data."
    if not imps.fills:
        return
    if imps.method == IMPORTED:
        yield (
            "Describe the imputation, which these data do not record: its software and settings, "
            "assumption, variables, transformations and interactions."
        )
    elif not imps.modelled:
        yield "List the variables of the imputation model, which this result does not record."
    elif not says_types(imps):
        yield "Say how categorical and skewed variables were modelled."
    if converged(imps) is None and imps.traces is None and imps.method != IMPORTED:
        yield "Say whether any chains converged; this result holds no traces."
    yield from left_to_authors(imps, analyses)
    yield "Discuss whether the imputation model's variables make missing at random plausible."
    if any(each.complete for each in analyses.of_kind(Beside)):
        yield "Explain any important difference between the imputed and complete-case results."
    if any(each.call is None for each in analyses.pooled):
        yield "Describe the analyses that were pooled from separate fits, with their design."
    if not analyses.of_kind(TippingPoint):
        yield "Consider a sensitivity analysis, such as tipping_point. None is in this report."
