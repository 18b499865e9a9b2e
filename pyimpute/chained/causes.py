"""One way for a spell to end, with times that may be tied, as whole days or years are.

Where many share a time, Breslow's likelihood weakens every slope. Each such spell is instead given
the part of that step which it lasted, as in the model of Prentice and Gloeckler (1978).
"""

import numpy as np

from pyimpute._support.arrays import Bools, Floats
from pyimpute.chained.risk_sets import RiskSets, log_risks

# With a smaller share of those at risk, ties do not matter.
_NOTABLE_SHARE = 0.01
_ROUNDS = 4


class Cause:
    """`ended` marks its rows, and `earlier` those that another cause took first at their time.

    By time, `tied` marks the coarse steps and `certain` those that leave no one, such as a study's
    end. These say nothing of any row, so they are not among its `events`.
    """

    def __init__(self, sets: RiskSets, ended: Floats, earlier: Bools) -> None:
        counts, self._sets = sets.counts(ended), sets
        at_risk = sets.totals(np.ones(len(ended))) - sets.counts(earlier.astype(float))
        self.certain = (counts > 1) & (counts >= at_risk)
        self.tied = (counts > 1) & (counts > _NOTABLE_SHARE * at_risk) & ~self.certain
        self.events = ended * ~self.certain[sets.last]
        self._gone = earlier & self.tied[sets.last]
        self._within = np.flatnonzero(self.events * self.tied[sets.last])

    def sets(self, linear: Floats, rng: np.random.Generator | None = None) -> RiskSets:
        """With each tied spell's expected part of its last step, or else a drawn one."""
        if not len(within := self._within):
            return self._sets
        risks, counts = np.exp(log_risks(linear)), self._sets.counts(self.events)
        unlived = self._gone.astype(float)
        unlived[within] = 0.5
        for _ in range(_ROUNDS):
            steps = counts / self._sets.less(unlived).totals(risks).clip(1e-12)
            hazards = (steps[self._sets.last[within]] * risks[within]).clip(1e-6, 100)
            unlived[within] = 1 - 1 / hazards + 1 / np.expm1(hazards)
        if rng is not None:
            unlived[within] = 1 + np.log1p(rng.random(len(within)) * np.expm1(-hazards)) / hazards
        return self._sets.less(unlived)
