"""What the columns of a survival outcome are commonly called."""

import re
from collections.abc import Iterable, Sequence

from pyimpute.data.columns import Column

TIME = re.compile(r"time|surv|follow|futime|duration|permth|^(os|pfs|dfs|tte)(_|$)", re.IGNORECASE)
PLAIN_TIME = re.compile(r"^(fu|surv)?_?time$", re.IGNORECASE)
PERIODS = re.compile(r"year|month|week|day|wave|visit|period|cycle", re.IGNORECASE)
EVENT = re.compile(
    r"event|^(fu|mort)?stat(us)?$|died|death|dead|cens|relapse|recur|progress", re.IGNORECASE
)
CAUSE = re.compile(r"^((fu)?stat(us)?|event|cause)$", re.IGNORECASE)
SEX = re.compile(r"^(sex|gender|(fe)?male)$", re.IGNORECASE)


def called(pattern: re.Pattern[str], some: Iterable[int], columns: Sequence[Column]) -> list[int]:
    return [j for j in some if pattern.search(str(columns[j].name))]
