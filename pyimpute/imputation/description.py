"""What imputations are, apart from their cells: format 2 of a saved result, as JSON."""

import json
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args

import pandas as pd

from pyimpute._support.errors import InputError, PyimputeError, option
from pyimpute._support.messages import Message, marked
from pyimpute.data.columns import Column, Kind
from pyimpute.imputation.plain_values import from_plain, to_plain
from pyimpute.imputation.result import Imputations
from pyimpute.sampling.job import Recipe
from pyimpute.survey.design import Design

FORMAT = 2

Description = dict[str, Any]

_TEXT = pd.Series([""]).dtype

_KEPT = (
    "method",
    "seed",
    "version",
    "settings",
    "design",
    "notes",
    "origins",
    "rules",
    "findings",
    "modelled",
)


def describe(imps: Imputations) -> Description:
    recipe = imps.recipe
    # Cutpoints and later steps change the data, so that the call could not be repeated on them.
    changed = recipe is None or recipe.steps or recipe.options.keys() & {"cutpoints", "where"}
    repeatable = recipe and recipe.engine.name == "python" and not changed
    return {
        **_outline(imps),
        **{name: to_plain(getattr(imps, name)) for name in _KEPT},
        "marked_notes": [marked(note) for note in imps.notes if marked(note) != note],
        "options": to_plain(recipe.options) if recipe and repeatable else None,
        "columns": [_entry(column, imps.data[column.name]) for column in imps.columns],
    }


def describe_briefly(imps: Imputations) -> Description:
    """What a completed frame does not show by itself: the design, and the types that were given."""
    asked = [column for column in imps.columns if column.reason == "as asked"]
    entries = [_entry(column, imps.data[column.name]) for column in asked]
    return _outline(imps) | {"design": to_plain(imps.design), "columns": entries}


def _outline(imps: Imputations) -> Description:
    return {"format": FORMAT, "m": imps.m, "rows": len(imps.data)}


def _entry(column: Column, series: pd.Series) -> dict[str, Any]:
    entry = {
        "name": to_plain(column.name),
        "kind": column.kind,
        "reason": column.reason,
        "levels": to_plain(column.levels),
        "dtype": "str" if _is_plain_text(series) else str(series.dtype),
    }
    if isinstance(dtype := series.dtype, pd.CategoricalDtype):
        entry |= {"categories": to_plain(dtype.categories), "ordered": bool(dtype.ordered)}
    return entry


def _is_plain_text(series: pd.Series) -> bool:
    """Before pandas 3 its dtype is `object`, which would not tell a reader that "007" is text."""
    return series.dtype == _TEXT and pd.api.types.infer_dtype(series) == "string"


def to_text(description: Description) -> str:
    return json.dumps(description, separators=(",", ":"), allow_nan=False)


@contextmanager
def intact(holder: str) -> Iterator[None]:
    """Retell whatever goes wrong in using a description that was cut short or edited."""
    try:
        yield
    except PyimputeError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"The description of {holder} is damaged ({error!r}). Restore it from a copy; or set "
            f"{option('ignore_description')}, and give the design and types again."
        ) from error


def from_text(text: str, holder: str) -> Description:
    """Checked, so that whatever is read from it later is there."""
    with intact(holder):
        description = json.loads(text)
        if description["format"] > FORMAT:
            raise InputError(
                f"{holder} is in format {description['format']}, from a newer pyimpute; this one "
                f"reads up to format {FORMAT}. Upgrade pyimpute."
            )
        described_columns(description)
        fields = described_fields(description)
        fields["design"], dict(fields["settings"]), list(fields["notes"])
    return description


def described_columns(description: Description) -> dict[Hashable, tuple[Column, Any]]:
    """Each column's type, with its categorical dtype or the name of its other dtype."""
    columns = {}
    for entry in description.get("columns", ()):
        name, dtype = from_plain(entry["name"]), entry["dtype"]
        kind = get_args(Kind)[get_args(Kind).index(entry["kind"])]
        if "categories" in entry:
            dtype = pd.CategoricalDtype(_index(entry["categories"]), entry["ordered"])
        columns[name] = Column(name, kind, entry["reason"], _index(entry["levels"])), dtype
    return columns


def described_fields(description: Description) -> dict[str, Any]:
    """Those of `Imputations` that the description holds."""
    fields = {name: from_plain(description[name]) for name in _KEPT if name in description}
    if known := {Message(note): note for note in description.get("marked_notes", ())}:
        fields["notes"] = [known.get(note, note) for note in fields["notes"]]
    return fields | ({"design": Design(**fields["design"])} if "design" in fields else {})


def described_recipe(description: Mapping[str, Any], data: pd.DataFrame) -> Recipe | None:
    options = description.get("options")
    return None if options is None else Recipe(data, from_plain(options))


def _index(labels: list[Any]) -> pd.Index:
    return pd.Index(from_plain(labels), tupleize_cols=False)
