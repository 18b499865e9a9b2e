"""Where each column applies: zones of blanks, written as one condition."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from pyimpute._support.arrays import Bools, Ints
from pyimpute.data.finding.gates import Exclusion, Gates, excluded
from pyimpute.data.finding.items import DOZENS, Item, but_for, strays_allowed
from pyimpute.data.finding.needs import Needs
from pyimpute.data.finding.zones import Zone
from pyimpute.data.rules import Finding


def find_tick_boxes(items: Sequence[Item]) -> list[Finding]:
    return [
        Finding(
            "applies",
            item.name,
            False,
            f"Its {item.answers:,} answers are all {item.labels.tolist()[0]!r}, as a tick box's "
            f"are, so its {item.gaps:,} blanks may mean no.",
        )
        for item in items
        if item.gaps and len(item.distinct) == 1
    ]


def find_not_asked(
    targets: Sequence[Item],
    gates: Sequence[Item],
    clusters: Ints | None,
    needs: Needs,
    absent: dict[Hashable, Bools],
) -> list[Finding]:
    """Adds to `needs`, and to `absent`, which marks each column's cells that do not apply."""
    targets = [each for each in targets if len(each.seen) - each.answers >= DOZENS]
    if not targets:
        return []
    search, found = Gates(gates, clusters), {}
    # A gate usually has more answers than its follow-ups, so it has the first pick.
    for target in sorted(targets, key=lambda each: -each.answers):
        if exclusions := search.exclusions(target, partial(_usable, target, needs)):
            found[target.name] = target, exclusions
            needs.add(target.name, [zone.gate.name for each in exclusions for zone in each])
    order = needs.order() if found else ()
    return [_written(*found[name], absent) for name in order if name in found]


def _usable(target: Item, needs: Needs, zone: Zone) -> bool:
    if zone.interior and zone.gate.name in needs.parts.get(target.name, ()):
        return False  # Values that fell between a recode's bands.
    return not needs.rests_on(zone.gate.name, target.name)


def _written(target: Item, exclusions: list[Exclusion], absent: dict[Hashable, Bools]) -> Finding:
    nowhere = np.zeros(len(target.seen), dtype=bool)
    known = np.logical_or.reduce([excluded(each) for each in exclusions])
    clauses = []
    for exclusion in exclusions:
        # A gate that is itself blank by rule makes its condition false, unless told otherwise.
        lacking = [absent.get(zone.gate.name, nowhere) for zone in exclusion]
        shut = [zone.rows | blank for zone, blank in zip(exclusion, lacking, strict=True)]
        terms = [term for zone in exclusion for term in zone.opposite()]
        for place, zone in enumerate(exclusion):
            rest = np.logical_and.reduce(shut) & lacking[place] & ~known
            if np.count_nonzero(target.seen & rest) > strays_allowed(zone.rate * rest.sum()):
                terms.append(f"is.na({zone.gate.quoted})")
                shut[place] = zone.rows
        clauses.append((exclusion, terms, np.logical_and.reduce(shut)))

    for clause in list(clauses):
        others = [each for each in clauses if each is not clause]
        covered = np.logical_or.reduce([nowhere, *(rows for _, _, rows in others)])
        own = clause[2] & ~covered & ~target.seen
        certain = [zone.gate.seen for each, _, _ in others for zone in each]
        few = own.sum() * clause[0][0].rate < DOZENS
        if others and few and not np.logical_and.reduce([own, *certain]).any():
            clauses = others
    outside = np.logical_or.reduce([rows for _, _, rows in clauses])
    absent[target.name] = (outside | absent.get(target.name, nowhere)) & ~target.seen
    strays, asked = int((outside & target.seen).sum()), int((~outside).sum())
    return Finding(
        "applies",
        target.name,
        _condition([(exclusion, terms) for exclusion, terms, _ in clauses]),
        f"Blank in all {outside.sum():,} other rows{but_for(strays)}, and answered in "
        f"{target.answers - strays:,} of the {asked:,} that remain.",
    )


def _condition(clauses: list[tuple[Exclusion, list[str]]]) -> str:
    """With each gate's clauses together, and a lower limit before an upper one."""
    gates = [exclusion[0].gate for exclusion, _ in clauses]
    clauses = sorted(
        clauses,
        key=lambda each: (len(each[1]), gates.index(each[0][0].gate), ~each[0][0].closed[0]),
    )
    texts = [" | ".join(terms) for _, terms in clauses]
    if len(texts) == 1:
        return texts[0]
    pairs = zip(texts, clauses, strict=True)
    return " & ".join(f"({text})" if len(terms) > 1 else text for text, (_, terms) in pairs)
