"""What R's failures and warnings become in Python."""

from pyimpute.errors import PyimputeError


class RError(PyimputeError, RuntimeError):
    """R raised an error, crashed or ran out of time."""


class RUnavailableError(RError):
    """R, rpy2 or an R package is missing."""


class RWarning(UserWarning):
    """A warning that R gave."""
