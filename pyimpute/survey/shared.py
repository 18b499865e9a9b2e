"""Groups whose rows share a random effect, and so covary even where the design parts them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.survey.design import DesignArrays


def with_shared_effects(
    design: DesignArrays, rows: Ints, groupings: Iterable[Ints]
) -> DesignArrays:
    """From each grouping's codes in those `rows`: it keeps the outermost that no cluster holds."""
    outermost: list[Ints] = []
    for codes in sorted(groupings, key=np.max):
        if not any(nested(codes, outer) for outer in outermost):
            outermost.append(codes)
    units = design.clusters if design.replicates is None else design.replicates
    if not (loose := [g for g in outermost if units is None or not nested(g, units[rows])]):
        return design
    assert design.weights is not None
    shared = np.zeros((len(design.weights), len(loose)), np.int64)
    shared[rows] = np.column_stack(loose)
    return replace(design, shared=shared)


def nested(inner: Ints, outer: Ints | Floats) -> bool:
    """Whether `outer`, of codes or of replicate multipliers, is constant in each inner group."""
    member = np.zeros(inner.max() + 1, np.int64)
    member[inner] = np.arange(len(inner))
    return bool(np.allclose(outer[member[inner]], outer, rtol=0, atol=1e-6))
