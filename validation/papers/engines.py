"""The engines that a study can run on, by name."""

from pyimpute.engine import NATIVE
from pyimpute.errors import listed, require_choice
from rbridge import session
from rbridge.errors import RUnavailableError
from rbridge.mirror import R

ENGINES = {engine.name: engine for engine in (NATIVE, R)}


def required_versions(engine: str, *packages: str) -> dict[str, str]:
    """The versions of R and of these packages if the engine is R, which must have them all."""
    require_choice("engine", engine, ENGINES)
    if engine != R.name:
        return {}
    installed = session.versions(*packages)
    if absent := [name for name in ("R", *packages) if name not in installed]:
        raise RUnavailableError(
            f"The R engine needs {listed(absent)}, which cannot be loaded. "
            "`pyimpute doctor` names the remedy."
        )
    return installed
