"""What a user's `subset` and `by` functions gave for the incomplete data, kept in their place.

A function may not pickle, and may answer otherwise by the time that a report is written.
"""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from pyimpute._support.errors import InputError, option
from pyimpute.imputation.result import Imputations


@dataclass(frozen=True, eq=False)
class Answer:
    """Stands for the function, on the one frame that it was asked about."""

    values: Any = None
    failure: str | None = None

    def __call__(self, frame: Any) -> Any:
        if self.failure:
            raise InputError(self.failure)
        return self.values


def holds_functions(options: Mapping[str, Any]) -> bool:
    return any(callable(each) for each in (options.get("subset"), *_items(options.get("by"))))


def with_answers(options: Mapping[str, Any], incomplete: Imputations) -> dict[str, Any]:
    """As in an analysis, the groups are found within the subset."""
    options = dict(options)
    if (subset := options.get("subset")) is not None:
        options["subset"] = subset = _answer("subset", subset, incomplete)
        # A failure is reported when the complete cases are asked for.
        with suppress(InputError):
            incomplete = incomplete.subset(subset)
    if any(map(callable, items := _items(options.get("by")))):
        options["by"] = [_answer("by", each, incomplete) for each in items]
    return options


def _items(by: Any) -> list[Any]:
    return list(by) if isinstance(by, list | tuple | set) else [by]


def _answer(keyword: str, given: Any, incomplete: Imputations) -> Any:
    if not callable(given):
        return given
    try:
        with warnings.catch_warnings(action="ignore"):
            return Answer(deepcopy(given(incomplete[0])))
    except Exception as error:
        # It was written for completed frames, so gaps may break it in any way.
        return Answer(failure=f"the function in {option(keyword)} fails on gaps ({error}).")
