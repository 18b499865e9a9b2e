"""Trying each check natively first, to learn whether it applies and how long it must run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import ModuleType

import numpy as np

import pyimpute
from validation.agreement.case import Case, Margin, Measure, Values, is_native
from validation.agreement.checks import compute_side

# A sum over thousands of rows is itself rounded by more than 1e-8.
LOG_LIKELIHOOD = Margin(1e-8, 1e-10)

# A margin of this many errors gives a false alarm about once in a million.
_ERRORS_IN_A_MARGIN = 6.5
# Python's draws are the cheap ones, so it takes this many for each of R's.
_PYTHON_DRAWS = 3


@dataclass
class Plan:
    """The cases to run, what each runs on, and why anything else was left out."""

    seed: int
    cases: list[Case] = field(default_factory=list)
    chosen: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    def add_exact(self, name: str, about: str, case: Case) -> None:
        if self._pilot(name, case):
            self._add(name, about, case)

    def add_random(
        self, name: str, about: str, build: Callable[[int], Case], pilot: int, most: int
    ) -> None:
        """`build(draws)` makes the case. A quantity that needs over `most` draws is left out."""
        case = build(pilot)
        if not (measures := self._pilot(name, case)):
            return
        needed = {
            quantity: math.ceil(pilot * _growth(measures[quantity], margin))
            for quantity, margin in case.margins.items()
            if measures[quantity].value.size
        }
        for quantity, draws in needed.items():
            if draws > most:
                self.left_out[f"{name}: {quantity}"] = (
                    f"a verdict needs about {draws:,} draws from R, past the limit of {most:,}"
                )
        margins = {key: case.margins[key] for key, draws in needed.items() if draws <= most}
        if not margins:
            return
        # Short runs misjudge their own error.
        draws = max(pilot // 4, *(needed[quantity] for quantity in margins))

        def compute(pi: ModuleType, seed: int) -> Values:
            return build(draws * (_PYTHON_DRAWS if is_native(pi) else 1)).compute(pi, seed)

        sized = replace(case, compute=compute, margins=margins)
        self._add(name, f"{about}; {draws:,} draws from R", sized)

    def _add(self, name: str, about: str, case: Case) -> None:
        self.cases.append(replace(case, name=name))
        self.chosen[name] = about

    def _pilot(self, name: str, case: Case) -> dict[str, Measure]:
        # Its own name gives the pilot its own random numbers.
        side = compute_side(replace(case, name=f"pilot of {name}"), pyimpute, self.seed)
        if side.failure:
            self.left_out[name] = side.failure
        return dict(side.measures)


def _growth(pilot: Measure, margin: Margin) -> float:
    """How many times the pilot's draws R needs."""
    random = pilot.error > 0
    allowed = margin.absolute + margin.units * pilot.unit[random]
    worst = np.max(pilot.error[random] / allowed, initial=0)
    return (1 + 1 / _PYTHON_DRAWS) * (_ERRORS_IN_A_MARGIN * worst) ** 2
