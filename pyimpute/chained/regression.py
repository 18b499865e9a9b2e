"""One column's penalised regression: tuned once, then drawn from by every chain."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.limits import require_storage
from pyimpute.chained.coding import MAIN, Singles
from pyimpute.chained.families import Family
from pyimpute.chained.kernels.descent import descend
from pyimpute.chained.kernels.score import NORMAL, POISSON
from pyimpute.chained.leverage import absorbed_noise, robust_noise
from pyimpute.chained.posterior import Information, Likelihood, Root
from pyimpute.chained.terms import CLUSTERS, INTERCEPTS, Groups

# For each step, the mean squared distance from the optimum, in posterior standard deviations,
# from which one more step is taken on trust. That step leaves about a tenth of the distance.
_MODE_TOLERANCES = np.full(40, 0.03)
DRAW_TOLERANCES = np.full(12, 0.08)
# With more rows for each term the shared curvature is truer, and a longer step can be trusted.
_ROWS_A_TERM, _MOST_TRUST, _MOST_NORMAL_TRUST = 16, 2.5, 12
_MODE_REACH = 1e12
# The curvature is computed again once the linear predictors have moved this much, squared.
_STALE, _STALE_DISPERSION = 0.005, 0.02
_SETTLED_LOG_VARIANCE = 0.25
# From so many coefficients, a round of tuning factors the information only once.
_COSTLY_ROOT = 250
# The search for terms ends once so few have entered, after its first round.
_FEW_ADMITTED = 15
_TUNING_ROWS, _TUNING_ROWS_EACH = 4000, 10
_FEW_ROWS = 200
_NOTABLE_LEVERAGE, _NOTABLE_DOUBT = 0.02, 0.05
_HALVINGS, _MOVES_EACH, _ROBUST_DEVIATES = 4, 4, 40
_LEAST_DISPERSION, _EXACT_DISPERSION = 1e-10, 1e-2


class Parameters(NamedTuple):
    """Drawn `coefficients`. For normal errors, also their drawn `sd`, and what places donors."""

    coefficients: Floats
    placing: Floats
    sd: float
    deviance: float


class Regression:
    """Holds the terms, prior, mode and curvature. Only `tune`, `refit` and `settle` change them."""

    root: Root
    group_of: Ints
    precisions: Floats

    def __init__(self, family: Family, groups: Groups, rows: int, clusters: Ints) -> None:
        self.groups, self.rows, self.dispersion, self.converged = groups, rows, 1.0, False
        shape = (0, 0)
        if len(clusters):
            shape = (int(clusters.max()) + 1, int(np.count_nonzero(family.roles == MAIN)))
        terms = self.groups.terms(self.groups.active)
        require_storage(
            shape[0] * shape[1] * (shape[1] + len(terms.features)),
            "a model's cluster effects",
            "Merge the levels of nominal columns, or give larger clusters.",
        )
        self.likelihood = Likelihood(family, terms, clusters, shape)
        slopes = np.where(terms.features == 0, family.intercepts[terms.channels], 0.0)
        self.mode = np.append(slopes, np.zeros(shape))
        self._residual_df = float(rows)
        self._absorbed: Floats | None = None
        self._robust: Floats | None = None
        self._doubt: Floats | None = None
        self._information: Information | None = None
        self._moved, self._searches, self._searching = 0.0, 0, bool(groups.waiting.any())
        self._index_groups()

    def tune(
        self, features: Singles, response: Singles, rounds: int, *, last: bool = False
    ) -> float:
        """Alternate between the terms and their variances, and the mode, until neither moves.

        The curvature is kept between calls, until terms enter or the predictions move. Until the
        `last` time, some of a long table's rows give it. Returns the loss.
        """
        # Imputed cells may be among the rows, and how many is known only on a chain.
        self.rows = len(response) - int(np.count_nonzero(np.isnan(response)))
        for _ in range(rounds):
            grown = not last and self._searching and self._admit_terms(features, response)
            if self._information is None or self._moved > _STALE * self.rows:
                self._renew(features, response, 1 if last else self._step)
            loss, gradient = self.likelihood.score(features, response, self.mode)
            change = self._learn_variances(gradient)
            fall = loss - (loss := self.refit(features, response))
            if (code := self.likelihood.family.code) != NORMAL:
                self._moved += 2 * abs(fall)
            if code in (NORMAL, POISSON):
                before, least = self.dispersion, _LEAST_DISPERSION if code == NORMAL else 1
                self.dispersion = float(max(2 * loss / self._residual_df, least))
                change = max(change, abs(math.log(self.dispersion / before)))
                if self.dispersion < _EXACT_DISPERSION and not self.likelihood.exact:
                    self.likelihood = replace(self.likelihood, exact=True)
                    self._renew(features, response, 1)
                elif abs(self.dispersion / self.root.dispersion - 1) > _STALE_DISPERSION:
                    self._factor()
            still = abs(fall) / self.dispersion < 0.02 * len(self.mode)
            if still and not grown and change < _SETTLED_LOG_VARIANCE:
                break
        return loss

    def _renew(self, features: Singles, response: Singles, step: int) -> None:
        self._information = self.likelihood.information(features, response, self.mode, step)
        self._moved = 0.0
        self._factor()

    def _factor(self) -> None:
        assert self._information is not None
        self.root = Root(self._information, self.precisions, self.dispersion)

    def _learn_variances(self, gradient: Floats) -> float:
        """From the likelihood's quadratic approximation, which is cheap. Returns their change."""
        assert self._information is not None
        alone = self._information.slopes.diagonal() / self.dispersion
        for _ in range(2 if len(self.mode) < _COSTLY_ROOT else 1):
            pull = self.root.transpose_times(
                gradient / self.dispersion + self.precisions * self.mode
            )
            variances = self.root.variances
            self._residual_df = max(self.rows - (1 - variances * self.precisions).sum(), 2)
            estimates = self.mode - self.root.times(pull)
            change = self.groups.learn(self.group_of, estimates, variances, alone)
            self.precisions = 1 / self.groups.variances[self.group_of]
            self._factor()
            if change < _SETTLED_LOG_VARIANCE:
                break
        return change

    def settle(
        self, features: Singles, response: Singles, rounds: int, rng: np.random.Generator
    ) -> None:
        """Tune for the last time, and take some `absorbed_noise` for draws to mix."""
        if self._step > 1:
            self.tune(features, response, rounds - 1)
        self._information = None
        self.tune(features, response, 1 if self._step > 1 else rounds, last=self._step > 1)
        self._information = None
        # Learned variances are uncertain, and so is the prior's pull (Kass and Steffey 1989).
        pull = self.precisions * self.mode * self.groups.doubts[self.group_of]
        self._doubt = pull if self.root.variances @ pull**2 > _NOTABLE_DOUBT else None
        if self.rows >= _FEW_ROWS and self._overfitting:
            fit = self.likelihood, features, response, self.mode, self.root
            deviates = np.vstack([absorbed_noise(*fit, _MOVES_EACH, rng) for _ in range(_HALVINGS)])
            self._absorbed = deviates * np.sqrt(self._overfitting / len(deviates))

    def allow_for_unequal_errors(
        self, features: Singles, response: Singles, rng: np.random.Generator
    ) -> None:
        """Take some `robust_noise` for draws to mix, from the data that were settled on.

        Only those suit the root: a chain's own outliers would blow the deviates up.
        """
        if self.rows >= _FEW_ROWS:
            fit = self.likelihood, features, response, self.mode, self.root
            deviates = [robust_noise(*fit, rng) for _ in range(_ROBUST_DEVIATES)]
            self._robust = np.array(deviates) / _ROBUST_DEVIATES**0.5

    @property
    def _step(self) -> int:
        """One row in so many shows the curvature well enough to tune by."""
        step = self.rows // max(_TUNING_ROWS, _TUNING_ROWS_EACH * len(self.mode))
        return step if step > 1 and not self.likelihood.exact else 1

    @property
    def _overfitting(self) -> float:
        """Twice the slopes' part of the fit, as in the jackknife (MacKinnon and White 1985)."""
        fitted = self.rows - self._residual_df
        slopes = fitted - self.groups.sizes[INTERCEPTS]
        notable = slopes > _NOTABLE_LEVERAGE * self.rows and self.likelihood.family.code != NORMAL
        return 2 * slopes / fitted if notable else 0.0

    def refit(self, features: Singles, response: Singles) -> float:
        """Move to the mode for these data, and return the loss there."""
        self.mode, loss, self.converged = self._optimise(features, response, self.mode, self.root)
        return loss

    def estimate(self) -> Parameters:
        return Parameters(self.mode, self.mode, np.sqrt(self.dispersion), np.nan)

    def draw(
        self, features: Singles, response: Singles, rng: np.random.Generator, *, unchanged: bool
    ) -> Parameters:
        """Parameters from their posterior. `unchanged` says that these data were tuned on.

        For normal errors this is the conjugate draw, or a robust one. Otherwise the score is set
        equal to a normal deviate with the information as its variance. To first order that is the
        usual normal approximation, but like the true posterior it leaves the score's mean at zero,
        so that rare levels are not inflated and separated levels stay apart.
        """
        mode, root, noise = self.mode, self.root, rng.standard_normal(len(self.mode))
        if not unchanged and self.rows < _FEW_ROWS:
            # With so few rows, the curvature depends on what this chain has imputed.
            if self.likelihood.family.code != NORMAL:
                mode = self._optimise(features, response, mode, root)[0]
            information = self.likelihood.information(features, response, mode)
            root = Root(information, self.precisions, self.dispersion)
        if self._robust is not None:
            noise = rng.standard_normal(len(self._robust)) @ self._robust
        if self._doubt is not None:
            errors = rng.standard_normal(len(self.groups.sizes))[self.group_of]
            noise += root.transpose_times(self._doubt * errors)
        if self.likelihood.family.code != NORMAL:
            if self._absorbed is not None:
                noise += rng.standard_normal(len(self._absorbed)) @ self._absorbed
            elif self._overfitting:
                fit = self.likelihood, features, response, mode, root
                noise += self._overfitting**0.5 * absorbed_noise(*fit, 1, rng)[0]
            drawn, loss, _ = self._optimise(features, response, mode, root, noise)
            return Parameters(drawn, mode, np.nan, 2 * loss)
        mode, loss, _ = self._optimise(features, response, mode, root, np.zeros(len(mode)))
        sd = max(2 * loss / rng.chisquare(self._residual_df), _LEAST_DISPERSION) ** 0.5
        noise *= sd / root.dispersion**0.5
        clustered = len(self.likelihood.clusters)
        placing = mode + self._effects_alone(response, root, noise) if clustered else mode
        return Parameters(mode + root.times(noise), placing, sd, 2 * loss)

    def _effects_alone(self, response: Singles, root: Root, noise: Floats) -> Floats:
        """The part of a draw that moves clusters apart, and leaves the slopes and the mean alone.

        A fitted effect leans towards its cluster's own rows. Donors placed by it would lend
        residuals that are too small, and that exaggerate the clusters' differences.
        """
        clusters, slopes = self.likelihood.clusters, len(self.likelihood.terms.features)
        move = root.times(np.append(np.zeros(slopes), noise[slopes:]))
        move[slopes:] -= move[slopes:][clusters[~np.isnan(response)]].mean()
        return move

    def _optimise(
        self,
        features: Singles,
        response: Singles,
        origin: Floats,
        root: Root,
        tilt: Floats | None = None,
    ) -> tuple[Floats, float, bool]:
        """Where the whitened gradient equals `tilt`: the coefficients, the loss, and success."""
        normal = self.likelihood.family.code == NORMAL
        trust = max(self.rows / len(origin) / _ROWS_A_TERM, 1)
        trust = min(trust, _MOST_NORMAL_TRUST if normal else _MOST_TRUST)
        return descend(
            (features, response, self.likelihood.model, self.precisions, self.dispersion),
            root.parts,
            origin,
            np.zeros(len(origin)) if tilt is None else tilt,
            _MODE_TOLERANCES if tilt is None else DRAW_TOLERANCES * trust,
            _MODE_REACH if normal or tilt is None else 1 + len(origin) ** 0.5 / 2,
        )

    def _admit_terms(self, features: Singles, response: Singles) -> bool:
        if not hasattr(self, "root") and self.groups.active[self.groups.main].any():
            return True  # Departures are judged once the main effects have been fitted.
        everything, coefficients = self._with_terms(self.groups.sizes > 0)
        gradient = np.zeros(self.groups.of.shape)
        scores = everything.split(everything.score(features, response, coefficients)[1])[0]
        gradient[everything.terms.channels, everything.terms.features] = scores
        information = self.likelihood.diagonal_information(
            features, response, self.mode, self._step
        )
        entered = self.groups.admit(gradient / self.dispersion, information / self.dispersion)
        self._searching = not self._searches or entered > _FEW_ADMITTED
        self._searches += 1
        if entered:
            self.likelihood, self.mode = self._with_terms(self.groups.active)
            self._information = None
            self._index_groups()
        return entered > 0

    def _with_terms(self, groups: Bools) -> tuple[Likelihood, Floats]:
        """The same fit, written with the terms of more groups."""
        old, new = self.likelihood.terms, self.groups.terms(groups)
        slopes = np.zeros(self.groups.of.shape)
        slopes[old.channels, old.features], effects = self.likelihood.split(self.mode)
        coefficients = np.append(slopes[new.channels, new.features], effects)
        return replace(self.likelihood, terms=new), coefficients

    def _index_groups(self) -> None:
        terms = self.likelihood.terms
        self.group_of = np.full(len(self.mode), CLUSTERS)
        self.group_of[: len(terms.features)] = self.groups.of[terms.channels, terms.features]
        self.precisions = 1 / self.groups.variances[self.group_of]
