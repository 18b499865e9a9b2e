"""A checkpoint's folder, which belongs to one call of `impute`."""

import json
import os
from pathlib import Path
from typing import Any

from pyimpute import __version__
from pyimpute._support.atomic import require_folder, write_text
from pyimpute._support.errors import InputError, option
from pyimpute._support.seeds import resolve_seed
from pyimpute.sampling.job import Recipe

_RECORD = "pyimpute-checkpoint.json"


class Checkpoint:
    """Refuses a folder that another call made. `seed` is the folder's, unless one is given."""

    def __init__(
        self, folder: str | os.PathLike[str], recipe: Recipe, method: str, m: int, seed: int | None
    ) -> None:
        if not isinstance(folder, str | os.PathLike) or folder == "":
            raise InputError(f"{option('checkpoint')} takes a folder's path, not {folder!r}.")
        self._folder = Path(folder).expanduser().absolute()
        require_folder(self._folder / _RECORD if self._folder.is_dir() else self._folder)
        saved = self._saved()
        self.seed = resolve_seed(saved.get("seed") if seed is None else seed)
        self._record = {"method": method, "m": m, "seed": self.seed, **_fingerprints(recipe)}
        self._new = not saved
        if saved and (unlike := [k for k, value in self._record.items() if saved.get(k) != value]):
            raise self._refusal(f"belongs to a run that differs in its {' and '.join(unlike)}")

    def opened(self) -> Path:
        """The folder, claimed for this call. Only its owner can read the answers' imputations."""
        if self._new:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_text(self._folder / _RECORD, json.dumps(self._record, indent=1), force=False)
        return self._folder

    def _saved(self) -> dict[str, Any]:
        record = self._folder / _RECORD
        if self._folder.exists() and not self._folder.is_dir():
            raise self._refusal("is a file")
        # A kill while the record was being written leaves it empty.
        if not (record.exists() and record.stat().st_size):
            if self._folder.exists() and any(self._folder.glob("group*.npz")):
                raise self._refusal("has lost the record of what made it")
            record.unlink(missing_ok=True)
            return {}
        try:
            return dict(json.loads(record.read_bytes())) or {"seed": None}
        except (ValueError, TypeError):
            raise self._refusal("has a damaged record of what made it") from None

    def _refusal(self, fault: str) -> InputError:
        return InputError(
            f"{str(self._folder)!r} {fault}. Give {option('checkpoint')} another folder, or delete "
            "this one to start afresh."
        )


def _fingerprints(recipe: Recipe) -> dict[str, str]:
    from importlib.metadata import version

    from pyimpute._support.fingerprints import fingerprint

    libraries = (f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    return {
        "data": fingerprint(recipe.data),
        "options": fingerprint(dict(sorted(recipe.options.items()))),
        "versions": ", ".join([f"pyimpute {__version__}", *libraries]),
    }
