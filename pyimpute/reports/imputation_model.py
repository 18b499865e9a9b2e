"""The imputation model in words. Each sentence rests on something that the result holds."""

import pkgutil
from collections.abc import Hashable, Iterator, Mapping

from pyimpute.analysis.held_terms import names_in
from pyimpute.imputation.registry import entry_of, method_names
from pyimpute.imputation.result import Imputations
from pyimpute.norm.method_options import GaussianOptions
from pyimpute.reports.wording import Labels, series
from pyimpute.sampling.design_predictors import design_predictors
from pyimpute.sampling.job import of_groups

REGRESSIONS = {
    "ordinal": "ordinal logistic regression",
    "polr": "proportional-odds regression",
    **dict.fromkeys(["logistic", "logreg"], "logistic regression"),
    **dict.fromkeys(["multinomial", "polyreg"], "multinomial logistic regression"),
    **dict.fromkeys(["matching", "pmm"], "predictive mean matching"),
    "norm": "Bayesian linear regression",
    "poisson": "Poisson or negative binomial regression",
    "mixed": "a mixed model",
}
_MODELS = REGRESSIONS | {"cart": "classification and regression trees", "rf": "random forests"}
_LEVEL_RULES = {
    "calibrated": "a rule calibrated to the observed shares",
    "round": "rounding",
    "binomial": "a binomial draw",
    "clip": "draws from the clipped indicators",
}
_SCALES = {"logs": "logarithmic", "sqrts": "square-root", "logistic": "logit"}
_PARTS = {"weights": "sampling weights", "strata": "strata", "clusters": "clusters"}


def column_models(imps: Imputations) -> dict[Hashable, str]:
    """How each column was imputed, for a method with a model for each."""
    found: dict[Hashable, dict[str, None]] = {}
    by_column = entry_of(imps.method).terms == "models"
    for models in of_groups(imps.settings, "models") if by_column else ():
        for name, model in models.items() if isinstance(models, Mapping) else ():
            if model and name in imps.modelled:
                passive = str(model).startswith("~")
                words = "calculation" if passive else _MODELS.get(str(model), f"the model {model}")
                found.setdefault(name, {})[words] = None
    derived = {name: "calculation" for name, rule in imps.rules.derived.items() if rule}
    return {name: " or ".join(words) for name, words in found.items()} | (derived if found else {})


def says_types(imps: Imputations) -> bool:
    """Whether `variable_types` can say how categories and skewed measurements were modelled."""
    return bool(entry_of(imps.method).types or _is_normal(imps) or column_models(imps))


def _is_normal(imps: Imputations) -> bool:
    return issubclass(entry_of(imps.method).options, GaussianOptions)


def variable_types(imps: Imputations, label: Labels) -> Iterator[str]:
    """How categories and skewed measurements were dealt with."""
    settings, by_model = imps.settings, dict[str, list[Hashable]]()
    for name, model in column_models(imps).items():
        if model != "calculation" and name in imps.fills:
            by_model.setdefault(model, []).append(name)
    if by_model:
        uses = [f"{model} for {label.few(names)}" for model, names in by_model.items()]
        yield f"We used {series(uses, '; ')}."
        if _MODELS["pmm"] in by_model:
            yield "Matching imputes observed values, and so does not assume normality."
    if _is_normal(imps):
        yield from _normal_model(imps, label)
    if types := entry_of(imps.method).types:
        yield types
    if cut := names_in(settings.get("cutpoints")):
        first = all(entry_of(name).cuts_first for name in method_names(imps.method))
        when = "before" if first else "after"
        yield f"We cut {label.few(cut)} into categories {when} imputing."


def _normal_model(imps: Imputations, label: Labels) -> Iterator[str]:
    settings = imps.settings
    kinds = {name: kind for name, kind in imps.modelled.items() if name in imps.fills}
    by_rule: dict[str, list[str]] = {}
    for kind, entry in (("ordinal", "ordered"), ("nominal", "unordered")):
        if kind in kinds.values() and (rule := _LEVEL_RULES.get(settings.get(f"{kind}_rule", ""))):
            by_rule.setdefault(rule, []).append(entry)
    for rule, entries in by_rule.items():
        yield f"Draws for {series(entries)} categories were turned into levels by {rule}."
    scaled = {words: names_in(settings.get(key)) for key, words in _SCALES.items()}
    for words, names in scaled.items():
        if names:
            yield f"We modelled {label.few(names)} on the {words} scale."
    plain = [name for name, kind in kinds.items() if kind == "continuous"]
    if plain := [name for name in plain if not any(name in each for each in scaled.values())]:
        yield f"No transformation was applied to {label.few(plain)}."
    panel = {
        "a trend in time": settings.get("polytime") or settings.get("splinetime"),
        "effects for each unit": settings.get("unit_effects"),
        "lagged values": settings.get("lags"),
        "leading values": settings.get("leads"),
    }
    if any(panel.values()):
        yield f"The model also had {series(name for name in panel if panel[name])}."
    if settings.get("cell_priors") is not None:
        yield "Some gaps were given informative priors."


def design_in_model(imps: Imputations) -> Iterator[str]:
    if not imps.design or not imps.modelled or (arrays := imps.design.read(imps.data)) is None:
        return
    varying = design_predictors(arrays)._asdict()
    given = [part for part, value in varying.items() if value is not None and len(value)]
    parts = entry_of(imps.method).design
    if (parts := pkgutil.resolve_name(parts)(imps) if isinstance(parts, str) else parts) is None:
        return
    if entered := [part for part in given if part in parts]:
        yield f"The model allowed for the {series(map(_PARTS.__getitem__, entered))}."
    if left := [part for part in given if part not in entered]:
        yield f"The model did not allow for the {series(map(_PARTS.__getitem__, left))}."


def has_target(imps: Imputations) -> bool:
    """Whether the model is of a `target` on its `predictors`, and holds no other column."""
    return all(imps.settings.get(name) is not None for name in ("target", "predictors"))


def restricted(imps: Imputations) -> bool:
    """Whether some columns were kept from predicting others."""
    options = ("predictors", "quickpred", "formulas")
    return not has_target(imps) and any(imps.settings.get(n) is not None for n in options)


def key_settings(imps: Imputations) -> Iterator[str]:
    for setting, unit in (("iterations", "iteration"), ("steps", "step")):
        if counts := sorted(set(filter(None, of_groups(imps.settings, setting)))):
            span = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
            yield f"Each chain ran for {span} {unit}{'s' * (counts[-1] > 1)}."
    if _is_normal(imps) and "bootstrap" in imps.settings:
        yield (
            "Each imputation's parameters were estimated from a bootstrap sample."
            if imps.settings["bootstrap"]
            else "All imputations shared one estimate of the parameters, ignoring its uncertainty."
        )
    priors = [str(each).lower() for each in of_groups(imps.settings, "prior")]
    method = entry_of(imps.method)
    if _is_normal(imps):
        if any(of_groups(imps.settings, "ridge")) or any("ridge" in each for each in priors):
            yield "A ridge prior shrank the covariances."
        elif priors:
            yield f"The prior was {'non' * (set(priors) == {'noninformative'})}informative."
    if method.terms == "margins" and len(priors) == 1 and isinstance(imps.settings["prior"], float):
        yield f"The Dirichlet prior had {imps.settings['prior']:.2g} in each cell."
        if borrowed := imps.settings.get("borrowed_rows"):
            yield f"It also had {borrowed:g} rows' worth from a normal model of the ordered levels."
    if method.caveat:
        yield method.caveat


def converged(imps: Imputations) -> bool | None:
    """None where the result does not say, or no chain was needed."""
    if any("had not mixed" in note or "too few to show" in note for note in imps.notes):
        return False
    verdicts = [
        value if str(key).rstrip("')").endswith("converged") else getattr(value, "converged", None)
        for key, value in imps.diagnostics.items()
    ]
    verdicts = [bool(each) for each in verdicts if each is not None]
    return all(verdicts) if verdicts else None
