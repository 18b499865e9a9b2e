"""Whether the analyses' interactions were in the imputation model, as Sterne et al. (2009) ask."""

from collections.abc import Iterator

from pyimpute.analysis.held_terms import Held, Product
from pyimpute.formulas import Formula
from pyimpute.imputation.registry import entry_of
from pyimpute.imputation.result import Imputations
from pyimpute.reports.analyses import Analyses
from pyimpute.reports.wording import Labels, series
from pyimpute.sampling.job import of_groups


def interaction_sentences(imps: Imputations, analyses: Analyses, label: Labels) -> Iterator[str]:
    if entry_of(imps.method).terms == "margins":
        yield from _log_linear(imps)
    if not (wanted := analysed_products(analyses)):
        return
    verdicts = {product: _allowed_for(imps, product, analyses) for product in wanted}
    for verdict, verb in ((True, "allowed"), (False, "did not allow")):
        own = [" × ".join(map(label, each)) for each in wanted if verdicts[each] is verdict]
        if own:
            noun = "interaction" + "s" * (len(own) > 1)
            yield f"The imputation model {verb} for the analysed {noun} {series(own)}."


def left_to_authors(imps: Imputations, analyses: Analyses) -> Iterator[str]:
    verdicts = {_allowed_for(imps, each, analyses) for each in analysed_products(analyses)}
    if None in verdicts:
        yield "Say whether the analyses' interactions were in the imputation model."
    if False in verdicts:
        yield "An interaction that the imputation model lacks may be biased towards zero."


def analysed_products(analyses: Analyses) -> list[Product]:
    found = [product for formula in analyses.formulas for product in _products(formula)]
    return list({frozenset(product): product for product in found}.values())


def _products(formula: Formula) -> Iterator[Product]:
    for term in formula.terms:
        names = tuple(dict.fromkeys(name for variable in term for name in variable.columns))
        if len(term) > 1 and len(names) > 1:
            yield names


def _allowed_for(imps: Imputations, product: Product, analyses: Analyses) -> bool | None:
    """None if the result does not say."""
    held = Held(imps)
    verdicts = [
        held.holds(held.responses(formula), product)
        for formula in analyses.formulas
        if set(product) in map(set, _products(formula))
    ]
    return False if False in verdicts else None if None in verdicts else True


def _log_linear(imps: Imputations) -> Iterator[str]:
    margins = of_groups(imps.settings, "margins")
    if margins and all(terms == "saturated" for terms in margins):
        yield "The model was saturated, with every interaction."
    elif margins and "saturated" not in margins:
        order = max(len(term) for terms in margins for term in terms)
        yield f"The model was log-linear, with terms of up to {order} variable{'s' * (order > 1)}."
