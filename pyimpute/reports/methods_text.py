"""The methods paragraph, after the reporting guidelines of Sterne et al. (2009, BMJ 338:b2393)."""

from collections.abc import Hashable, Iterator, Sequence

import pandas as pd

from pyimpute.data.rules import Finding
from pyimpute.imputation.registry import IMPORTED, entry_of, method_names
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.ruling import said
from pyimpute.reports import imputation_model as model
from pyimpute.reports.analyses import Analyses
from pyimpute.reports.analysis_text import analysis_sentences
from pyimpute.reports.interactions import interaction_sentences
from pyimpute.reports.missing import cells_of, incomplete_rows, inside
from pyimpute.reports.why_missing import differences, recorded_reasons
from pyimpute.reports.wording import Labels, counted, percent, series
from pyimpute.sampling.job import of_groups

_NO_ORIGINAL = "The incomplete data are absent"
_SHIFTED = "imputed values shifted by"
_MOST_COUNTS = 8


def methods_paragraphs(imps: Imputations, analyses: Analyses, label: Labels) -> list[str]:
    """What was missing, how it was imputed, and how the imputations were analysed."""
    parts = [
        _missing(imps, analyses.columns, label, analysed=bool(analyses.used)),
        _imputation(imps, analyses, label),
        analysis_sentences(analyses, label),
    ]
    return [text for sentences in parts if (text := " ".join(sentences))]


def _missing(
    imps: Imputations, names: Sequence[Hashable], label: Labels, *, analysed: bool
) -> Iterator[str]:
    rows, cells = int(inside(imps).sum()), {name: cells_of(imps, name) for name in names}
    text = f"The data had {counted(len(imps.data), 'row')}"
    if imps.members is not None:
        varies = " in at least one imputation" if (imps.members != imps.members[0]).any() else ""
        text += f", of which {rows:,} were in the subpopulation{varies}"
    yield f"{text}."
    if any(note.startswith(_NO_ORIGINAL) for note in imps.notes):
        yield "Values are counted as missing only if they differ between the imputations."
    variables = counted(len(names), "variable") + " analysed" * analysed
    if not (incomplete := int(incomplete_rows(imps, names).sum())):
        yield f"No value was missing in the {variables}."
    else:
        yield (
            f"Of these, {rows - incomplete:,} ({percent(1 - incomplete / rows)}%) were complete on "
            f"the {variables}."
        )
        shares = {n: c.missing.sum() / c.applies.sum() for n, c in cells.items() if c.missing.any()}
        worst = sorted(shares, key=lambda name: -shares[name])
        counts = [
            f"{cells[name].missing.sum():,} ({percent(shares[name])}%) for {label(name)}"
            for name in worst[:_MOST_COUNTS]
        ]
        if rest := worst[_MOST_COUNTS:]:
            counts.append(f"at most {percent(shares[rest[0]])}% for {counted(len(rest), 'other')}")
        yield f"Missing values numbered {series(counts)}."
        yield from recorded_reasons(imps, names)
        yield from differences(imps, names, label)
    if gated := [name for name, each in cells.items() if each.not_applicable.any()]:
        yield f"Blanks where {label.few(gated)} did not apply were not counted as missing."
        fills = [imps.fills[name] for name in gated if name in imps.fills]
        if any(pd.isna(fill.values(slice(None))).any() for fill in fills):
            yield "The counts include blanks that apply in only some imputations."
    if left := [name for name, each in cells.items() if (each.missing & ~each.imputed).any()]:
        yield f"Gaps in {label.few(left)} were left unimputed, in whole or in part."


def _imputation(imps: Imputations, analyses: Analyses, label: Labels) -> Iterator[str]:
    if not imps.fills:
        yield "Nothing was imputed."
        return
    sets = counted(imps.m, "imputed data set")
    if imps.method == IMPORTED:
        yield f"We analysed {sets}, which had been made by other software."
        return
    methods = [entry_of(name).words or f"the method {name}" for name in method_names(imps.method)]
    dry = imps.settings.get("iterations") == 0
    how = "by drawing starting values only, for " if dry else "by "
    yield f"We created {sets} {how}{' and by '.join(methods)}{_software(imps)}."
    yield _assumption(imps, label)
    yield from _variables(imps, analyses, label)
    if model.restricted(imps):
        yield "Some variables were imputed from a chosen subset of the others."
    if by := model.names_in(imps.settings.get("by")):
        yield f"Models were fitted separately within groups of {label.of(by)}."
    yield from model.design_in_model(imps)
    yield from model.variable_types(imps, label)
    yield from interaction_sentences(imps, analyses, label)
    yield from _rules(imps, label)
    yield from model.key_settings(imps)
    if model.converged(imps) is False:
        yield "The algorithm was not shown to have converged."


def _variables(imps: Imputations, analyses: Analyses, label: Labels) -> Iterator[str]:
    settings, included = imps.settings, list(imps.modelled)
    if model.has_target(imps) and settings.get("by") is None:
        taking_part = model.names_in(settings["target"]) + model.names_in(settings["predictors"])
        included = [name for name in included if name in taking_part]
    if not included:
        return
    yield f"The imputation model included {label.few(included, 30)}."
    roles = [name for key in ("by", "time", "unit") for name in model.names_in(settings.get(key))]
    known = [*included, *roles, imps.rules.groups, *imps.rules.derived]
    if absent := [name for name in analyses.used if name not in known]:
        yield f"It did not include {label.few(absent)} as such."
    # A column that was added afterwards may have been made from any of the others.
    elif analyses.fully_known and (extra := [n for n in included if n not in analyses.used]):
        yield f"Of these, {label.few(extra)} {'was' if len(extra) == 1 else 'were'} auxiliary."


def _software(imps: Imputations) -> str:
    parts = [f"pyimpute {imps.version}"] if imps.version else []
    if imps.settings.get("engine") == "r":
        own = entry_of(imps.method).r_package or imps.method
        package = next(iter(of_groups(imps.settings, "reduced_to")), own)
        extent = " in part" * bool(imps.settings.get("python_parts"))
        parts.append(f"computed{extent} by the R package {package}")
    if imps.seed is not None:
        parts.append(f"seed {imps.seed}")
    return f" ({'; '.join(parts)})" if parts else ""


def _assumption(imps: Imputations, label: Labels) -> str:
    if shifts := [note for note in imps.notes if _SHIFTED in note]:
        return f"Imputations were then shifted away from missing at random. {' '.join(shifts)}"
    if own := [text for name in method_names(imps.method) if (text := entry_of(name).assumption)]:
        return " ".join(own)
    text = "Values were assumed to be missing at random"
    if censored := list(imps.rules.censored):
        return f"{text}, except that gaps in {label.few(censored)} were known to be censored."
    return f"{text}."


def _rules(imps: Imputations, label: Labels) -> Iterator[str]:
    rules = imps.rules
    if derived := {name: rule for name, rule in rules.derived.items() if rule}:
        identities = [f"{label(name)} = {rule}" for name, rule in derived.items()]
        yield f"Derived variables were calculated from their parts: {series(identities)}."
    if bounded := [name for name, limits in rules.bounds.items() if limits != (None, None)]:
        limits = [said(Finding("bounds", label(name), rules.bounds[name], "")) for name in bounded]
        yield f"Imputed values were bounded: {series(limits, '; ')}."
    if rules.shared:
        yield f"One value for each cluster was used for {label.few(rules.shared)}."
    if rules.grouped:
        yield f"Rows with the same {label(rules.groups)} shared a random effect."
    if imps.settings.get("skips") or imps.settings.get("structural_zeros"):
        yield "Combinations of answers that cannot occur were excluded from the imputations."
    if imps.findings:
        yield f"We used {counted(len(imps.findings), 'rule')} that the software found in the data."
