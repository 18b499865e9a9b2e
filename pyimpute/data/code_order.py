"""Labelled columns whose levels stand in the order of their codes, which may mean nothing."""

import json
from collections.abc import Hashable, Iterable

import pandas as pd

from pyimpute._support.kinds import MOST_ORDINAL_VALUES, Kind

_BY_CODE = "pyimpute_ordered_by_code"


def remember_code_order(frame: pd.DataFrame, labelled: Iterable[Hashable]) -> None:
    ordered = [name for name in labelled if getattr(frame[name].dtype, "ordered", False)]
    if ordered:
        levels = {str(name): frame[name].cat.categories.tolist() for name in ordered}
        frame.attrs[_BY_CODE] = json.dumps(levels, separators=(",", ":"))


def kinds_of_codes(frame: pd.DataFrame) -> dict[Hashable, tuple[Kind, str]]:
    """As for bare whole numbers, only a few pass for a scale. An order given since is believed."""
    known = json.loads(frame.attrs[_BY_CODE]) if _BY_CODE in frame.attrs else {}
    kinds: dict[Hashable, tuple[Kind, str]] = {}
    for name, dtype in frame.dtypes.items() if known else ():
        if not getattr(dtype, "ordered", False) or str(name) not in known:
            continue
        levels = dtype.categories.tolist()
        if levels != [level for level in known[str(name)] if level in set(levels)]:
            continue
        if frame[name].nunique() <= MOST_ORDINAL_VALUES:
            kinds[name] = "ordinal", f"labelled, at most {MOST_ORDINAL_VALUES} whole numbers"
        else:
            kinds[name] = "nominal", f"labelled, over {MOST_ORDINAL_VALUES} whole numbers"
    return kinds
