"""The studies of Demirtas (2006) and Ahmed (2007), run again beside their published figures."""
