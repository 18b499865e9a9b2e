"""The R packages' example data. They are under those packages' terms, so R must supply them."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from rbridge import session
from rbridge.errors import RUnavailableError

_PACKAGES = {
    "mdata": "norm",
    "crimes": "cat",
    "belt": "cat",
    "older": "cat",
    "stlouis": "mix",
    "africa": "Amelia",
    "freetrade": "Amelia",
    "housing": "MASS",
    "boys": "mice",
}


class ExampleUnavailableError(RUnavailableError):
    """An example data set's package cannot be loaded."""


def r_data(name: str, package: str | None = None) -> pd.DataFrame:
    """A data set from live R, with factors as categoricals. The usual ones need no `package`."""
    return pd.DataFrame(
        {
            label: pd.Series(column["values"], copy=True)
            if column["levels"] is None
            else pd.Categorical.from_codes(
                np.nan_to_num(column["values"]).astype(int) - 1,
                column["levels"].tolist(),
                ordered=bool(column["ordered"][0]),
            )
            for label, column in _columns(package or _PACKAGES[name], name).items()
        }
    )


def coded(data: pd.DataFrame) -> dict[str, Any]:
    """The columns as arrays for R, with categories as their codes."""
    return {k: (x.cat.codes if x.dtype == "category" else x).to_numpy() for k, x in data.items()}


@functools.cache
def _columns(package: str, name: str) -> dict[str, Any]:
    if package not in _installed(package):
        raise ExampleUnavailableError(
            f"it needs R and its package {package}, for the data set {name}"
        )
    return session.call("package_data", package=package, name=name)


_installed = functools.cache(session.versions)
