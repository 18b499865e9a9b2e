import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def docs():
    return HERE.parents[1] / "docs"


@pytest.fixture(scope="session")
def rscript():
    """Run one of this folder's scripts in plain R, with no bridge, and give what it prints."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script, *arguments, cwd=None):
        command = [shutil.which("Rscript", path=path), HERE / script, *arguments]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
