import ast
import functools
import inspect
import pkgutil
import re
import subprocess
import sys
import tomllib
import types
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import pyimpute
import rbridge
import rbridge.backend
from pyimpute._support.engine import NATIVE
from rbridge.engines import R

ROOT = Path(__file__).parents[2]
LAYERS = ["pyimpute", "rbridge", "validation", "pyimpute_cli"]
FOLDERS = """_support formulas data survey sampling norm emb cat mix cumulative_link conditionals
    chained mice dichotomies imputation analysis diagnostics plots reports files datasets""".split()  # noqa: SIM905
FUNCTIONS = (types.FunctionType, functools.partial)
MODELS = [m.name for m in pkgutil.iter_modules(rbridge.backend.__path__) if m.name[0] != "_"]


def imports(folder, pattern="**/*.py"):
    """The modules that a folder's code imports, by statement or as an extra."""
    found = set()
    for path in (ROOT / folder).glob(pattern):
        source = path.read_text()
        found |= set(re.findall(r'import_extra\(\s*"([\w.]+)"', source))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                found.add(node.module)
                if node.module == "pyimpute":
                    found |= {f"pyimpute.{a.name}" for a in node.names if a.name in FOLDERS}
    return found


def top_level(modules):
    return {module.partition(".")[0] for module in modules}


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_one_way(layer):
    assert not top_level(imports(layer)) & set(LAYERS[LAYERS.index(layer) + 1 :])


@pytest.mark.parametrize("folder", FOLDERS)
def test_imports_point_up_the_list_inside_pyimpute(folder):
    inside = {m.split(".")[1] for m in imports(f"pyimpute/{folder}") if m.startswith("pyimpute.")}
    assert inside <= set(FOLDERS[: FOLDERS.index(folder) + 1])


def test_no_module_lies_loose_and_no_folder_takes_a_functions_name():
    found = {module.name for module in pkgutil.iter_modules(pyimpute.__path__)}
    assert found == {*FOLDERS, "__main__"}
    assert all(inspect.ismodule(getattr(pyimpute, name)) for name in found & set(pyimpute.__all__))


def test_no_two_models_or_problems_share_a_name():
    sources = (path.read_text() for layer in LAYERS for path in (ROOT / layer).rglob("*.py"))
    names = re.findall(r"^class (\w*(?:Model|Problem))\b", "\n".join(sources), re.MULTILINE)
    assert names and sorted(names) == sorted(set(names))


def test_kernels_import_only_numpy_numba_and_each_other():
    shared = "arrays|compiling|cholesky|exponential|searching"
    own = rf"pyimpute\.(\w+\.kernels|_support\.({shared})|_support$)"
    used = imports("pyimpute", "**/kernels.py") | imports("pyimpute", "**/kernels/*.py")
    assert top_level(m for m in used if not re.match(own, m)) - sys.stdlib_module_names == {"numpy"}


def test_declared_dependencies_are_exactly_those_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for extra in project["optional-dependencies"].values() for each in extra]
    declared = {re.match(r"[\w-]+", each)[0] for each in project["dependencies"] + extras}
    modules = top_level(set().union(*map(imports, LAYERS))) - sys.stdlib_module_names - set(LAYERS)
    installed = packages_distributions() | {
        "docx": ["python-docx"],
        "rpy2": ["rpy2"],
        "sklearn": ["scikit-learn"],
        "typer": ["typer"],
    }
    used = {installed.get(name, [name])[0].lower().replace("_", "-") for name in modules}
    assert used == declared


@pytest.mark.parametrize("model", MODELS)
def test_both_engines_have_the_same_functions(model, seams):
    def functions(engine):
        module = engine[seams[model]]
        return {
            name: list(inspect.signature(function).parameters)
            for name, function in inspect.getmembers(module, inspect.isfunction)
            if function.__module__ == module.__name__ and name[0] != "_"
        }

    assert functions(NATIVE) == functions(R) != {}


def test_rbridge_serves_every_public_name_with_r_as_the_engine():
    def computing(module):
        members = {name: getattr(module, name) for name in module.__all__ if name != "Imputer"}
        for name, member in members.items():
            if inspect.ismodule(member):
                yield from computing(member)
            elif isinstance(member, FUNCTIONS) and "engine" in inspect.signature(member).parameters:
                yield name, member

    functions = list(computing(rbridge))
    assert [name for name, _ in functions] == [name for name, _ in computing(pyimpute)]
    assert {function.keywords["engine"].name for _, function in functions} == {"r"}


def test_start_up_loads_no_heavy_library():
    script = "import sys, pyimpute, rbridge, validation, pyimpute_cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not top_level(loaded.stdout.split()) & {"numpy", "pandas", "scipy", "numba", "rpy2"}
