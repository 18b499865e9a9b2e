"""Commit 0e69be0, which some targets are set against."""

import functools
import io
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

_RELEASED = "0e69be0"
_ROOT = Path(__file__).parents[1]


def ours_and_released() -> list[dict[str, str]]:
    """The environments in which `python -P` imports each."""
    return [os.environ | {"PYTHONPATH": str(tree)} for tree in (_ROOT, _released().name)]


@functools.cache
def _released() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory()
    archive = subprocess.check_output(["git", "archive", _RELEASED], cwd=_ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder.name, filter="data")
    return folder
