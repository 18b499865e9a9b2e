"""`pyimpute.cat`, computed by R."""

from pyimpute import cat
from rbridge.mirror import mirror

__getattr__, __dir__, __all__ = mirror(cat, __name__)
