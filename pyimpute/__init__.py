"""Multiple imputation for survey data: impute, analyse, pool."""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi. Each loads on first use, which keeps start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
