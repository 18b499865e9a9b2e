"""The R packages' own example data, as recorded from R so that checks also run without it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from rbridge import session

_RECORDED = Path(__file__).parent / "recorded" / "data" / "examples.json"

# name: (package, data set, object within it)
_SOURCES = {
    "mdata": ("norm", "mdata", "mdata"),
    "crimes": ("cat", "crimes", "crimes"),
    "belt": ("cat", "belt", "belt"),
    "older": ("cat", "older", "older"),
    "africa": ("Amelia", "africa", "africa"),
    "freetrade": ("Amelia", "freetrade", "freetrade"),
    "housing": ("MASS", "housing", "housing"),
}


def r_data(name: str) -> pd.DataFrame:
    """mdata, crimes, belt, older, africa, freetrade or housing; factors are categoricals."""
    columns = json.loads(_RECORDED.read_text(encoding="utf-8"))["data"][name]
    return pd.DataFrame(
        {
            label: pd.Series(column["values"])
            if column["levels"] is None
            else pd.Categorical.from_codes(
                np.array(column["values"]) - 1, column["levels"], ordered=column["ordered"][0]
            )
            for label, column in columns.items()
        }
    )


def record_r_data() -> None:
    """Refresh the copies from live R."""
    data = {
        name: session.call("package_data", package=package, name=dataset, object=held)
        for name, (package, dataset, held) in _SOURCES.items()
    }
    recording = {
        "recorded_by": "pyimpute validate --record, from live R",
        "versions": session.versions(*dict.fromkeys(source[0] for source in _SOURCES.values())),
        "data": data,
    }
    text = json.dumps(
        recording, default=lambda array: np.where(pd.isna(array), None, array).tolist()
    )
    _RECORDED.write_text(text + "\n", encoding="utf-8")
