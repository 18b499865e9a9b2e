"""Faults in drawing predictors against an analysis's likelihood."""

from dataclasses import replace
from typing import Any

from pyimpute.chained.fitted import start_chains
from pyimpute.chained.problem import ChainedProblem
from pyimpute.sampling.job import Run
from validation.faults.planting import Fault, Real

_CASES = ("smcfcs: linear",)


def _every_proposal_accepted(_: Real, problem: ChainedProblem, run: Run, iterations: int) -> Any:
    chains = start_chains(problem, run)
    system = replace(chains.system, sheet=replace(chains.system.sheet, weighing={}))
    return replace(chains, system=system).sample(iterations)


def _last_term_dropped(real: Real, problem: ChainedProblem, *rest: Any) -> Any:
    analyses = [
        replace(each, formula=replace(each.formula, terms=each.formula.terms[:-1]))
        for each in problem.analyses
    ]
    return real(replace(problem, analyses=analyses), *rest)


FAULTS = [
    Fault("formula: no Metropolis step", {"chained.sample": _every_proposal_accepted}, _CASES),
    Fault("formula: the last term is dropped", {"chained.sample": _last_term_dropped}, _CASES),
]
