"""pyimpute's functions, computed by R: `import rbridge as pi` runs the same script in R."""

import pyimpute
from rbridge.mirror import mirror

__getattr__, __dir__, __all__ = mirror(pyimpute, __name__)
