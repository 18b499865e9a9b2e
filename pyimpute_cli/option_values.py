"""From the text of an option to its Python value. Lists take commas; `COLUMN=` starts a mapping."""

import csv
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from pyimpute._support.errors import InputError, require_choice
from pyimpute_cli.output import flag_of

if TYPE_CHECKING:
    import pandas as pd


def split(text: str) -> list[str]:
    """Items between commas; one that holds a comma goes in double quotes."""
    return [item.strip() for row in csv.reader([text], skipinitialspace=True) for item in row]


def names(texts: Iterable[str] | None, known: Collection[str] = ()) -> list[str]:
    return [name for text in texts or () for name in ([text] if text in known else split(text))]


def assignment(option: str, text: str, known: Collection[str]) -> tuple[str, list[str]]:
    """`COLUMN=a,b` as the column and its items."""
    name, rest = column_and_rest(option, text, known)
    require_choice(f"column in {flag_of(option)}:", name, known)
    return name, split(rest)


def column_and_rest(option: str, text: str, known: Collection[str]) -> tuple[str, str]:
    if "=" not in text:
        raise InputError(
            f"{flag_of(option)} takes a column, an equals sign and its values, not {text!r}."
        )
    fitting = [name for name in known if text.startswith(f"{name}=")]
    name = max(fitting, key=len, default=text.partition("=")[0])
    return name, text[len(name) + 1 :]


def number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag_of(option)} needs a number, not {text!r}.") from None


def level(option: str, series: "pd.Series", text: str) -> Any:
    """The value that `text` stands for in that column."""
    known = series.cat.categories if series.dtype == "category" else series
    if known.dtype.kind == "b":
        require_choice(f"value in {flag_of(option)}:", text.upper(), ("TRUE", "FALSE"))
        return text.upper() == "TRUE"
    return number(option, text) if known.dtype.kind in "iuf" else text
