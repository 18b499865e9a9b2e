"""The agreement checks. Each module here lists its own in `CASES`."""

import importlib
import pkgutil

from validation.agreement.case import Case


def all_cases(*modules: str) -> list[Case]:
    """The cases of those modules; by default, of all."""
    names = modules or [module.name for module in pkgutil.iter_modules(__path__)]
    return [case for name in names for case in importlib.import_module(f"{__name__}.{name}").CASES]
