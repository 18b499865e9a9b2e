"""`pyimpute analyze` on a long CSV, against commit 0e69be0: a process's CPU time and peak memory"""

import sys
import tempfile
from pathlib import Path

import pyimpute as pi
from benchmarks.release import ours_and_released
from benchmarks.timing import Rows, race, run, target
from validation.completed_samples import hot_deck
from validation.questionnaire import questionnaire

_COMMAND = "import pyimpute_cli; pyimpute_cli.main()"
# A child's peak starts from its parent's, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def rows() -> Rows:
    return {"a linear model: 100,000 x 12, m = 20": _measure}


def _used(command: tuple[object, ...], env: dict[str, str]) -> list[float]:
    return list(map(float, run(sys.executable, "-c", _WATCHER, *command, env=env).split()))


def _measure() -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        pi.files.write(hot_deck(questionnaire(100_000, 12).data, 20), path)
        command = sys.executable, "-Pc", _COMMAND, "analyze", path, "q7 ~ age + sex + q8"
        (ours, our_peak), (theirs, their_peak) = (
            min(_used(command, env) for _ in range(3)) for env in ours_and_released()
        )
    return {
        **race(ours, theirs, 4, "0e69be0"),
        "peak": f"{our_peak / 1e6:,.0f} MB",
        "0e69be0's": f"{their_peak / 1e6:,.0f} MB",
        "its target": target("half", our_peak <= their_peak / 2),
    }
