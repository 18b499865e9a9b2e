"""The look that every plot shares."""

from typing import Any

import matplotlib

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8a929e"
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", GREY)

_STYLE: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    # A label such as "$10 to $20" is text, not a formula.
    "text.parse_math": False,
}


# A decorator: draw in the shared style, and leave the user's own settings as they were.
house_style = matplotlib.rc_context(_STYLE)
