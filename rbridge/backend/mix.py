"""The general location model, computed by R's mix.

R's first column varies fastest, so the categorical columns cross in reverse order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError, InputError, option
from pyimpute._support.limits import require_storage
from pyimpute.mix.kernels.theta import Theta
from pyimpute.mix.model import Chains, MixModel, Sample, SparseCellsError
from pyimpute.sampling.job import ChainRun, Run
from rbridge import session
from rbridge.errors import RError

# mix numbers each pattern of gaps with an integer, which overflows with only a warning.
_MOST_COLUMNS = 30


def maximiser(sample: Sample, model: MixModel) -> Callable[[Theta, int], Theta]:
    """Iterations of em.mix or ecm.mix."""
    problem = _problem(sample, model)

    def iterate(theta: Theta, iterations: int) -> Theta:
        found = _call("mix_em", problem=problem, theta=theta._asdict(), iterations=iterations)
        return _finite(Theta(**found))

    return iterate


def loglik(sample: Sample, model: MixModel, theta: Theta) -> float:
    """By loglik.mix."""
    return _call("mix_loglik", problem=_problem(sample, model), theta=theta._asdict()).item()


def da(sample: Sample, model: MixModel, start: Theta, chain: ChainRun) -> Theta:
    """Every thin-th value of a chain, by da.mix or dabipf.mix."""
    draws = _call(
        "mix_da",
        problem=_problem(sample, model),
        theta=start._asdict(),
        draws=chain.kept,
        thin=chain.thin,
        seed=session.r_seed(chain.stream),
    )
    return _finite(Theta(*(np.moveaxis(draws[name], -1, 0) for name in Theta._fields)))


def impute(
    sample: Sample, model: MixModel, theta: Theta, stream: np.random.Generator
) -> tuple[Ints, Floats]:
    """By imp.mix."""
    problem, seed = _problem(sample, model), session.r_seed(stream)
    return _completed(_call("mix_impute", problem=problem, theta=theta._asdict(), seed=seed), model)


def sample_chains(sample: Sample, model: MixModel, start: Theta, steps: int, run: Run) -> Chains:
    """m chains, each followed by imp.mix."""
    chains = _call(
        "mix_chains",
        problem=_problem(sample.answered(), model),
        whole=_problem(sample, model),
        theta=start._asdict(),
        steps=steps,
        seeds=np.array([session.r_seed(run.stream(number)) for number in range(run.m)]),
    )
    cells, y = zip(*(_completed(each["x"], model) for each in chains), strict=True)
    return Chains(np.array(cells), np.array(y), np.array([each["traces"] for each in chains]))


def _problem(sample: Sample, model: MixModel) -> dict[str, Any]:
    cells, codes, y = model.cells, sample.codes, sample.y
    count, free = len(cells.levels), cells.free.ravel()
    if model.ridge:
        raise InputError(
            "R's mix has no ridge prior, which was asked for or which these data need. Restrict "
            f"{option('means')}, merge thin levels, or use the Python engine."
        )
    if max(count, y.shape[1]) > _MOST_COLUMNS:
        raise InputError(
            f"R's mix takes at most {_MOST_COLUMNS} columns of each kind. Use the Python engine."
        )
    if (codes.max(axis=0) + 1 < cells.levels).any():
        raise InputError(
            "R's mix would drop a column's last level, which no row has. Remove unused levels, or "
            "use the Python engine."
        )
    x = np.column_stack([np.where(codes < 0, np.nan, codes + 1)[:, ::-1], y])
    problem = {"x": x, "p": count, "prior": cells.prior.ravel()}
    if cells.margins is None and model.design is None:
        return problem
    effects = len(free) if model.design is None else model.design.shape[1]
    require_storage(4 * len(free) * effects, "R's design for the means", "Use the Python engine.")
    terms = [[*sorted(count - k for k in term), 0] for term in cells.margins or [range(count)]]
    design = np.eye(len(free))[:, free] if model.design is None else model.design.toarray()
    return problem | {"margins": np.concatenate(terms)[:-1], "design": design}


def _call(function: str, **arguments: Any) -> Any:
    try:
        return session.call(function, **arguments)
    except RError as error:
        if "empty cells" in str(error):
            raise SparseCellsError from error
        if "Check prior" in str(error):
            raise InputError(
                "R's dabipf.mix cannot take structural zeros that fill a cell of one of its "
                f"margins. Leave that term out of {option('margins')}, or use the Python engine."
            ) from error
        if "missing value where" in str(error) or "NA/NaN/Inf in foreign" in str(error):
            raise _broke_down() from error
        raise


def _broke_down() -> FitError:
    return FitError(
        "R's mix broke down, as it does when cells are empty or a measurement is determined by "
        f"the others. Restrict {option('means')}, drop that column, or use the Python engine."
    )


def _finite(theta: Theta) -> Theta:
    if not all(np.isfinite(part).all() for part in theta):
        raise _broke_down()
    return theta


def _completed(x: Floats, model: MixModel) -> tuple[Ints, Floats]:
    if not np.isfinite(x).all():
        raise _broke_down()
    levels = model.cells.levels
    codes = x[:, len(levels) - 1 :: -1].astype(np.int64) - 1
    return np.ravel_multi_index(tuple(codes.T), levels), x[:, len(levels) :]
