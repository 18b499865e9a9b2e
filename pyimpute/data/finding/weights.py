"""Survey weights and replicate weights that the design does not name."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pyimpute.data.finding.items import Item, sampled_numbers
from pyimpute.data.rules import Finding

_WEIGHT = r"(weights?|wgts?|wght|wts?)"
_KINDS = (
    "samp|sampl|sample|sampling|survey|svy|design|final|fin|pers|per|person|hh|household|rep|repl|"
    "replicate|brr|jk|jackknife|boot|bootstrap|rake|raked|poststrat|analysis|anal|llcp|pop|prob"
)
_CERTAIN = re.compile(
    rf"(?i)^[\W_]*(({_KINDS})[\W_]?{_WEIGHT}|{_WEIGHT}[\W_]?({_KINDS})|pweight|pspwght|dweight|"
    r"p?wgtp|wt(int|mec|saf|dr|ss|fa|[im]rep)\w*|w_fst\w+|bsw)[\W_]?\d*$"
)
# A body's weight, or a parcel's, may have such a name.
_POSSIBLE = re.compile(r"(?i)weight|wgt|wght|wt([\W_\d]|$)|(^|[\W_])wt|^r?w[\W_]?\d*$|^rep|brr|^jk")
_BODILY = re.compile(r"(?i)kg|lbs?([\W_]|$)|pound|gram|birth|body|gain|loss|ratio|rel")
_FEWEST_REPLICATES = 8


def find_weights(items: Sequence[Item]) -> list[Finding]:
    if len(items) < _FEWEST_REPLICATES:
        items = [each for each in items if _CERTAIN.search(str(each.name)) or _named(each)]
    amounts = [each for each in items if each.numeric and each.amounts[0] >= 0]
    series = defaultdict(list)
    for item in amounts:
        if not item.gaps and (numbered := re.fullmatch(r"(.*?)\d+", str(item.name))):
            series[numbered[1]].append(item)
    reasons: dict[Item, str] = {}
    for members in series.values():
        if len(members) >= _FEWEST_REPLICATES and _are_replicates(members):
            reasons |= dict.fromkeys(members, f"One of {len(members)} replicate weights.")
            centre = np.sum([each.numbers for each in members], axis=0)
            for item in amounts:
                if item not in reasons and _named(item) and _follows(item, centre):
                    reasons[item] = "The weight that the replicate weights vary about."
    for item in amounts:
        if _CERTAIN.search(str(item.name)):
            reasons.setdefault(item, "Named as a survey weight, and never negative.")
        elif _named(item) and not item.gaps and abs(np.nanmean(item.numbers) - 1) < 0.002:
            reasons.setdefault(item, "Named as a weight, never blank, and scaled to a mean of 1.")
    return [Finding("ignore", item.name, True, reasons[item]) for item in items if item in reasons]


def _named(item: Item) -> bool:
    name = str(item.name)
    return bool(_POSSIBLE.search(name)) and not _BODILY.search(name) and len(item.distinct) > 2


def _follows(item: Item, centre: np.ndarray) -> bool:
    return not item.gaps and np.ptp(centre) > 0 and np.corrcoef(item.numbers, centre)[0, 1] > 0.9


def _are_replicates(members: Sequence[Item]) -> bool:
    """Each is one weight times a few factors; or they are named so, and unlike a body's."""
    if min(len(each.distinct) for each in members) <= 12:
        return False
    values = sampled_numbers(members, 500)
    totals = values.sum(axis=1)
    if totals.std() > 0.2 * totals.mean():
        return False
    with np.errstate(all="ignore"):
        factors = values / values.max(axis=0)
    factors = factors[factors > 0]
    commonest = np.sort(np.unique(factors.round(4), return_counts=True)[1])[-8:]
    if commonest.sum() > 0.9 * len(factors) > 2 * values.shape[1]:
        return True
    typical = np.median(values, axis=0)
    bodily = values.min() > 0 and typical.std() < 0.5 * typical.mean()
    return _named(members[0]) and len(members) >= 2 * _FEWEST_REPLICATES and not bodily
