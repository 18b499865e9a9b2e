"""Multiple imputation for survey data: impute, analyse, pool."""

from importlib.util import find_spec

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi. Each loads on first use, which keeps start-up short.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# `import *` and `help` load every listed name, and must work without the extras.
__all__ = [name for name in _names if name != "Imputer" or find_spec("sklearn")]


def __dir__() -> list[str]:
    return list(__all__)
