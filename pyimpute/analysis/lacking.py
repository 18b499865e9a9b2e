"""The terms of an analysis that its imputations lacked, and the call that would mend that."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from pyimpute._support.errors import cols, listed, option
from pyimpute.analysis.held_terms import NOTABLE_SHARE, Held, names_in
from pyimpute.formulas import Formula, quote_name
from pyimpute.formulas.formula import RandomEffects, Term, Variable, term_name
from pyimpute.formulas.grammar import parse
from pyimpute.formulas.nodes import Constant, Name, to_text
from pyimpute.imputation.result import Imputations
from pyimpute.sampling.job import of_columns, of_groups


def lacking_notes(imps: Imputations, formula: Formula, by: Iterable[Hashable] = ()) -> list[str]:
    """An analysis within groups `by` a column multiplies each of its terms by that column."""
    if not imps.fills or not imps.modelled:
        return []
    held = Held(imps)
    used = held.columns(tuple(formula.variables))
    if held.share(used) < NOTABLE_SHARE:
        return []
    notes = list(_absent_columns(held, formula, used))
    groups = [Variable.of(name) for name in by if name in imps.modelled]
    terms = [*_absent_terms(held, formula, groups), *_absent_structure(held, formula, used)]
    if terms:
        method = "" if held.method.takes("formula") else f"{option('method', 'chained')} and "
        engine = " on the Python engine" * (imps.settings.get("engine", "python") != "python")
        wanted = option("formula", _for_impute(held, formula, groups))
        beside = ", beside those given before" * bool(held.told)
        notes.append(
            f"The imputation model lacked {listed(terms, quote=str)}, so estimates that rest on "
            f"{'it' if len(terms) == 1 else 'them'} may be biased, mostly towards zero. Impute "
            f"again{engine} with {method}{wanted}{beside}."
        )
    return notes


def _absent_terms(held: Held, formula: Formula, groups: list[Variable]) -> Iterator[str]:
    responses = held.responses(formula)
    crossed = [(*term, group) for term in formula.terms for group in groups]
    for term in [*formula.terms, *crossed]:
        if any(
            held.share([*responses, *each]) >= NOTABLE_SHARE
            and held.holds(responses, each) is False
            for each in held.products(term)
        ):
            yield term_name(term)


def _absent_structure(held: Held, formula: Formula, used: set[Hashable]) -> Iterator[str]:
    """A hazard and random slopes, which no regression on the columns has of itself."""
    imps, responses = held.imps, held.responses(formula)
    told = held.told_of(responses)
    if held.method.terms != "main effects" and not held.method.takes("formula"):
        return
    if formula.event and held.share(used - responses) >= NOTABLE_SHARE:
        terms = [term for own in of_columns(imps.settings, "terms") for term in own]
        outcomes = [y for own in of_columns(imps.settings, "outcomes") for y in own]
        if not (responses & set(outcomes) or told or any("cumulative hazard" in t for t in terms)):
            yield f"the hazard of {formula.response.name}"
    known = {(part.group, term) for each in told for part in each.random for term in part.terms}
    for part in formula.random:
        for term in part.terms:
            gaps = held.share(responses | held.columns(term)) >= NOTABLE_SHARE
            if gaps and (part.group, term) not in known and not _found(held, formula, part, term):
                yield f"a random slope for {term_name(term)}"


def _found(held: Held, formula: Formula, part: RandomEffects, term: Term) -> bool:
    """Whether the search let that slope vary between the clusters, and these are the groups."""
    imps, name = held.imps, f"{term_name(term)} | clusters"
    roles = {imps.design.columns.get(column) for each in part.group for column in each.columns}
    kept = [
        any(name in terms.get(response, ()) for response in held.responses(formula))
        for terms in of_groups(imps.settings, "terms")
    ]
    return roles - {"strata"} == {"cluster"} and bool(kept) and all(kept)


def _absent_columns(held: Held, formula: Formula, used: set[Hashable]) -> Iterator[str]:
    imps, responses = held.imps, held.responses(formula)
    there = {*imps.modelled, *imps.design.columns, *held.by, imps.rules.groups}
    there |= {imps.settings.get("unit"), imps.settings.get("time")}
    there |= held.columns(tuple(each for told in held.told for each in told.variables))
    # A column with imputed cells that was not modelled was computed from some that were.
    absent = [name for name in imps.data if name in used - there and name not in imps.fills]
    if absent := [name for name in absent if not _recodes_a_column(imps, name)]:
        yield (
            f"The imputation model lacked {cols(absent)}, so associations with imputed columns "
            f"are biased towards zero. Impute again with {'it' if len(absent) == 1 else 'them'} in "
            f"the data and out of {option('ignore')}."
        )
    # A method with blocks lists their predictors, not the columns', and may give codes.
    lists = None if "blocks" in imps.settings else imps.settings.get("predictors")
    if isinstance(lists, Mapping):
        for name in [name for name in imps.fills if name in used and name in lists]:
            wanted = (used - responses if name in responses else responses) & set(imps.modelled)
            left = sorted(wanted - set(names_in(lists[name])), key=str)
            if left and held.share([name]) >= NOTABLE_SHARE and not held.told_of(responses):
                yield (
                    f"The model of {cols([name])} lacked {cols(left)}, so their association is "
                    f"biased towards zero. Impute again with more {option('predictors')}."
                )


def _recodes_a_column(imps: Imputations, name: Hashable) -> bool:
    """Whether it is constant, or follows from one modelled column: by level, band or rank."""
    codes = pd.factorize(
        imps.data[name].astype(str) if imps.data[name].dtype == object else imps.data[name],
        sort=True,
    )[0]
    for other in [each for each in imps.modelled if each in imps.data]:
        source = pd.factorize(imps.data[other], sort=imps.modelled[other] == "continuous")[0]
        both = (codes >= 0) & (source >= 0)
        order = np.lexsort((codes[both], source[both]))
        steps, moves = np.diff(codes[both][order]), np.diff(source[both][order]) != 0
        if len(steps) and not steps[~moves].any():
            turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
            if moves.mean() < 0.5 or turns <= 2:
                return True
    return False


def _for_impute(held: Held, formula: Formula, groups: list[Variable]) -> str:
    """The formula in the columns that `impute` was given."""

    def spelled(leaf: Name | Constant, within: tuple[str, ...] = ()) -> str:
        text = held.computed.get(leaf.name)
        if text is None or leaf.name in (*within, *held.imps.rules.derived):
            return quote_name(leaf.name) if isinstance(leaf, Name) else leaf.name
        return f"I({to_text(parse(text), lambda each: spelled(each, (*within, leaf.name)))})"

    text = formula.text
    if any(name in held.computed for each in formula.variables for name in each.columns):
        text = to_text(parse(text), spelled)
    left, _, right = text.partition("~")
    for group in () if formula.random or formula.strata or formula.offsets else groups:
        right = f" ({right.strip()}) * {quote_name(group.name)}"
    return f"{left}~{right}"
