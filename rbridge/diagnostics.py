"""`pyimpute.diagnostics`, computed by R."""

from pyimpute import diagnostics
from rbridge.mirror import mirror

__getattr__, __dir__, __all__ = mirror(diagnostics, __name__)
