"""R's side of each case, saved from live R for machines that lack it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyimpute._support.atomic import write_texts
from rbridge.errors import RError
from validation.agreement.case import Measure, measure
from validation.agreement.checks import Side

FOLDER = Path(__file__).parents[1] / "recorded"


def load_recording() -> tuple[dict[str, Side], dict[str, str]]:
    """Each case's side by its name, and the versions of R and its packages that made them."""
    sides, versions = {}, dict[str, str]()
    for path in sorted(FOLDER.glob("*.json")):
        saved = json.loads(path.read_text(encoding="utf-8"))
        versions |= saved["versions"]
        for name, quantities in saved["cases"].items():
            measures = {quantity: measure(**parts) for quantity, parts in quantities.items()}
            python_parts = tuple(saved.get("python_parts", {}).get(name, ()))
            sides[name] = Side(measures, source="recorded", python_parts=python_parts)
    return sides, versions


def save_recording(
    group: str, sides: Mapping[str, Side], versions: Mapping[str, str], seed: int
) -> None:
    lines = []
    for name, side in sides.items():
        if side.failure:
            raise RError(f"Nothing was recorded for {name!r}, which failed. {side.failure}")
        measures = {quantity: _parts(each) for quantity, each in side.measures.items()}
        lines.append(f"{json.dumps(name)}: {json.dumps(measures)}")
    python_parts = {name: side.python_parts for name, side in sides.items() if side.python_parts}
    # One case a line keeps the differences between recordings readable.
    cases = ",\n".join(lines)
    text = (
        f'{{"recorded_by": "pyimpute validate --record, from live R", "seed": {seed},\n'
        f'"python_parts": {json.dumps(python_parts)},\n'
        f'"versions": {json.dumps(versions)},\n"cases": {{\n{cases}\n}}}}\n'
    )
    write_texts({FOLDER / f"{group}.json": text})


def _parts(each: Measure) -> dict[str, Any]:
    parts = {"value": each.value.tolist()}
    if each.error.any():
        parts["error"] = each.error.tolist()
    if not np.array_equal(each.unit, np.abs(each.value), equal_nan=True):
        parts["unit"] = each.unit.tolist()
    return parts
