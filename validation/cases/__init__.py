"""The agreement checks. Each module here lists its own in `CASES`."""

import importlib
import pkgutil
from collections.abc import Sequence

from validation.agreement.case import Case

GROUPS = tuple(module.name for module in pkgutil.iter_modules(__path__))


def cases_by_group(groups: Sequence[str] = GROUPS) -> dict[str, list[Case]]:
    """Each module's cases under its name."""
    return {group: importlib.import_module(f"{__name__}.{group}").CASES for group in groups}
