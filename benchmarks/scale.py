"""`impute` with m = 20 on 30 continuous columns, 5% missing"""

import functools
import tracemalloc

import pyimpute
from benchmarks.shapes import normal
from benchmarks.timing import Rows, duration, once, seconds, target, times

# method: the most growth in time, and the most memory in inputs
_TARGETS = {"norm": (12, 4), "emb": (12, 4), "chained": (11, 3)}


def rows() -> Rows:
    return {method: functools.partial(_measure, method) for method in _TARGETS}


def _measure(method: str) -> dict[str, str]:
    impute = functools.partial(pyimpute.impute, method=method, m=20, seed=1, progress=False)
    small = normal(100_000, 30, 0.05)
    tenth = seconds(lambda: impute(small))
    data = normal(1_000_000, 30, 0.05)
    whole = once(lambda: impute(data))
    # Numba's and NumPy's arrays both come from the allocator that this watches, and slows.
    tracemalloc.start()
    impute(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    memory = 1 + (peak - 8 * 20 * data.isna().sum().sum()) / data.memory_usage().sum()
    growth, inputs = _TARGETS[method]
    return {
        "100,000 rows": duration(tenth),
        "1,000,000 rows": duration(whole),
        "growth": times(whole / tenth),
        "its target": target(f"{growth}x", whole / tenth <= growth),
        "peak less imputed cells, in inputs": times(memory),
        "target": target(f"{inputs}x", memory < inputs),
    }
