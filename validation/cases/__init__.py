"""The agreement checks. Each module here lists its own in `CASES`."""

import importlib
import pkgutil
from collections.abc import Sequence

from pyimpute.errors import require_choice
from validation.agreement.case import Case


def cases_by_group(only: Sequence[str] = ()) -> dict[str, list[Case]]:
    """Each module's cases under its name; by default, every module's."""
    groups = [module.name for module in pkgutil.iter_modules(__path__)]
    for group in only:
        require_choice("group of checks", group, groups)
    return {group: importlib.import_module(f"{__name__}.{group}").CASES for group in only or groups}
