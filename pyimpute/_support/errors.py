"""The errors and warnings that callers can catch. Messages give the column, cause and remedy."""

import importlib
import math
import sys
import warnings
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from itertools import takewhile
from numbers import Real
from traceback import walk_stack
from types import ModuleType

from pyimpute._support.messages import Worded, span


class PyimputeError(Worded):
    """Base of every error that the project raises on purpose."""


class InputError(PyimputeError, ValueError):
    """The data or an option cannot be used as given."""


class FitError(PyimputeError, ValueError):
    """A model could not be fitted to otherwise valid data."""


class MissingExtraError(PyimputeError, ImportError):
    """An optional dependency is not installed."""


class ConvergenceWarning(Worded, UserWarning):
    """An iteration stopped at its limit; the result says so too."""


class ImputationWarning(Worded, UserWarning):
    """An analysis has a term that its imputation model lacked; the result says so too."""


def warn(message: str | Warning, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn at the line that called the project, however deep inside this call is."""
    names = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    own = takewhile(lambda name: name.partition(".")[0] in ("pyimpute", "rbridge"), names)
    warnings.warn(message, category, stacklevel=1 + len(list(own)))


def option(name: str, value: object = None, *, spelled: str = "") -> str:
    """Name an option in a message: `name=`, `name=value`, or as `spelled` if Python's differs."""
    wording = spelled or f"{name}={'' if value is None else repr(value)}"
    return span(wording, "option", name, "" if value is None or value is True else value)


def col(name: object) -> str:
    """Name a column in a message."""
    name = getattr(name, "item", lambda: name)()  # NumPy's scalars
    return span(repr(name), "column", repr(name if type(name) is int else str(name)))


def cols(names: Iterable[object]) -> str:
    """Name columns in a message, cutting a long list short."""
    return listed(names, quote=col)


def _quoted(name: object) -> str:
    return repr(name) if isinstance(name, str) else str(name).removesuffix(".0")


def listed(names: Iterable[object], most: int = 12, quote: Callable = _quoted) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [quote(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def require_choice(what: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value outside `choices`, suggesting the nearest."""
    choices = list(choices)
    if value not in choices:
        nearest = get_close_matches(str(value), [str(choice) for choice in choices], n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"Unknown {what} {value!r}.{hint} Choose from {listed(choices, 30)}.")


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise _unfit(name, f"be a whole number of at least {least}", value)


def require_positive(name: str, value: float) -> None:
    """Refuse anything but a finite number above 0."""
    if not (isinstance(value, Real) and 0 < value < math.inf):
        raise _unfit(name, "be a number above 0", value)


def require_fraction(name: str, value: float) -> None:
    """Refuse anything but a number inside (0, 1), such as a confidence level."""
    if not (isinstance(value, Real) and 0 < value < 1):
        raise _unfit(name, "lie between 0 and 1", value)


def _unfit(name: str, need: str, value: object) -> InputError:
    return InputError(f"{option(name, spelled=name)} must {need}, not {value!r}.")


def install_command(extra: str) -> str:
    """pip finds the project that is already installed, however it came, and adds the extra."""
    # Double quotes are the only ones that every system's shell reads.
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f'{python} -m pip install "pyimpute-rbridge[{extra}]"'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra supplies it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which could not be imported ({error}). "
            f"To add it, run: {install_command(extra)}"
        ) from error
