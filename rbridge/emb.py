"""`pyimpute.emb`, computed by R."""

from pyimpute import emb
from rbridge.mirror import mirror

__getattr__, __dir__, __all__ = mirror(emb, __name__)
