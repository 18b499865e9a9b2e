"""Everything else that users wait for, on simulated questionnaires, with m = 5"""

import functools
import io
import tempfile
from collections.abc import Callable
from pathlib import Path

import pyimpute as pi
import validation
from benchmarks.timing import Rows, duration, once, run, seconds
from validation.questionnaire import questionnaire

_SHAPES = {
    "2,000 x 12, 60% missing": (2000, 12, 0.6),
    "2,000 x 200": (2000, 200, 0.08),
    "100,000 x 12": (100_000, 12, 0.08),
}
_FORMULA = "q6 ~ age + sex + q7 + q8"

Work = Callable[[pi.Imputations, Path], object]


def _command(*words: str) -> Work:
    return lambda _, folder: run("pyimpute", *(word.format(folder) for word in words))


_WORK: dict[str, Work] = {
    **{
        f"impute, {method}": lambda imps, _, method=method: pi.impute(imps.data, method, 5, seed=1)
        for method in ("chained", "norm", "emb")
    },
    "analyze": lambda imps, _: pi.analyze(imps, _FORMULA),
    "shares": lambda imps, _: pi.shares(imps, "q6", by="sex"),
    "tipping_point": lambda imps, _: pi.tipping_point(imps, "q7", _FORMULA),
    "patterns": lambda imps, _: pi.diagnostics.patterns(imps.data),
    "distributions": lambda imps, _: pi.diagnostics.distributions(imps),
    "convergence": lambda imps, _: pi.diagnostics.convergence(imps),
    "little_mcar": lambda imps, _: pi.diagnostics.little_mcar(imps.data),
    "plots.distributions": lambda imps, _: pi.plots.distributions(imps).savefig(io.BytesIO()),
    "write CSV": lambda imps, folder: pi.files.write(imps, folder / "long.csv", force=True),
    "write Parquet": lambda imps, folder: pi.files.write(imps, folder / "long.parquet", force=True),
    "read_imputations": lambda _, folder: pi.files.read_imputations(folder / "long.csv"),
    "`pyimpute inspect`": _command("inspect", "{}/data.csv"),
    "`pyimpute analyze`": _command("analyze", "{}/long.csv", _FORMULA),
}


def rows() -> Rows:
    found = {name: functools.partial(_measure, work, seconds) for name, work in _WORK.items()}
    return found | {"compare, 4 replicates, and its report": lambda: _measure(_compare, once)}


def _compare(imps: pi.Imputations, folder: Path) -> object:
    return validation.compare(imps.data, m=5, replicates=4).save(folder)


@functools.cache
def _imputations(shape: str) -> pi.Imputations:
    rows, columns, missing = _SHAPES[shape]
    return pi.impute(questionnaire(rows, columns, missing=missing).data, m=5, seed=1)


def _measure(work: Work, timer: Callable[[Callable[[], object]], float]) -> dict[str, str]:
    row = {}
    for shape in _SHAPES:
        with tempfile.TemporaryDirectory() as name:
            imps, folder = _imputations(shape), Path(name)
            imps.data.to_csv(folder / "data.csv", index=False)
            pi.files.write(imps, folder / "long.csv")
            row[shape] = duration(timer(functools.partial(work, imps, folder)))
    return row
