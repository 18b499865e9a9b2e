"""A grid with one panel for each of several things."""

import math

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MOST_PANELS = 24


def panels(count: int, size: tuple[float, float] = (3.1, 2.3)) -> tuple[Figure, list[Axes]]:
    across = min(count, 3 if count <= 9 else 4)
    down = math.ceil(count / across)
    figure = pyplot.figure(figsize=(size[0] * across + 0.5, size[1] * down + 0.5))
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]
