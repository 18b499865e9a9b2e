"""Timing a call or a command, and wording the result."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping

Rows = Mapping[str, Callable[[], Mapping[str, str]]]

_ENOUGH_SECONDS = 1.5
_LONG_SECONDS = 5


def once(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return clock() - began


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    """The median of the warm runs that fit in 1.5 s. A first run over 5 s stands as it is."""
    first = once(work, clock)
    times = [first] if first > _LONG_SECONDS else []
    while sum(times) < _ENOUGH_SECONDS:
        times.append(once(work, clock))
    return statistics.median(times)


def run(*command: object, env: Mapping[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def duration(value: float) -> str:
    return f"{1000 * value:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"


def target(wording: str, met: bool) -> str:
    return wording if met else f"**missed** {wording}"


def race(ours: float, theirs: float, goal: float, rival: str = "other") -> dict[str, str]:
    """Both times, their ratio, and whether pyimpute is `goal` times as fast."""
    return {
        "pyimpute": duration(ours),
        rival: duration(theirs),
        "ratio": times(theirs / ours),
        "target": target(f"{goal}x", theirs / ours >= goal),
    }
