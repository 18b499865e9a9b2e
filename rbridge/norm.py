"""`pyimpute.norm`, computed by R."""

from pyimpute import norm
from rbridge.mirror import mirror

__getattr__, __dir__, __all__ = mirror(norm, __name__)
