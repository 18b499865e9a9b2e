"""The 2005 Tennessee Youth Risk Behavior Survey (TYRBS) of Ahmed (2007), and CDC's files."""

from pyimpute.datasets.cdc import read_cdc
from pyimpute.datasets.tennessee import tyrbs, tyrbs_crosstabs

__all__ = ["read_cdc", "tyrbs", "tyrbs_crosstabs"]
