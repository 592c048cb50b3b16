"""The docs' examples run, the layers hold, and the demo works."""

import ast
import doctest
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import plskit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = ["", ".properties", ".preprocess", ".select", ".split", ".limits", ".datasets"]
MODULES += [".plot", ".sklearn", ".strategies", ".dask"]

# A module imports only from its own line, or from those above it.
LAYERS = [
    {"_linalg"},
    {"_data", "datasets"},
    {"_core", "limits", "split"},
    {"preprocess"},
    {"_engine"},
    {"_folds"},
    {"_model"},
    {"properties", "_validation"},
    {"_diagnostics"},
    {"_jobs", "select"},
    {"plot", "sklearn", "dask", "strategies"},
    {"__init__", "__main__"},
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for kind, code in re.findall(r"```(python|pycon)\n(.*?)```", text, flags=re.DOTALL):
        if kind == "python":
            exec(code, names)
        else:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(example, clear_globs=False).failed
            names = example.globs
    plt.close("all")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_is_documented(name):
    module = importlib.import_module("plskit" + name)
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    for public in module.__all__:
        assert getattr(module, public).__doc__
        assert re.search(rf"`(plskit\.)?{public}[`(]", reference), public


@pytest.mark.parametrize("name", MODULES)
def test_every_public_function_has_examples_that_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module("plskit" + name)
    for public in map(module.__getattribute__, module.__all__):
        example = doctest.DocTestParser().get_doctest(public.__doc__, {}, str(public), None, 0)
        assert example.examples or not inspect.isfunction(public), public
        assert not doctest.DocTestRunner().run(example).failed
        plt.close("all")


def test_imports_run_one_way():
    depth = {name: i for i, layer in enumerate(LAYERS) for name in layer}
    package = Path(plskit.__file__).parent
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("plskit"):
                used = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                assert all(name == own or depth[name] < depth[own] for name in used), (path, used)


def test_importing_and_fitting_load_numpy_alone():
    script = (
        "import sys; before = set(sys.modules); import plskit\n"
        "meat = plskit.datasets.tecator(); plskit.calibrate(meat.X, meat.Y).predict(meat.X)\n"
        "found = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(*sorted(n for n in found - sys.stdlib_module_names if 'cython' not in n))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"numpy", b"plskit"]


def test_the_demo_fits_one_screen_even_on_an_ascii_console(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    printed = subprocess.check_output([sys.executable, "-m", "plskit"], text=True)
    for part in ("PLS", "PCR", "search", "RMSEP", "15 of 15 identities hold"):
        assert part in printed
    assert len(printed.splitlines()) < 24
    assert max(map(len, printed.splitlines())) <= 80


def test_tecator_ships_with_its_note_and_its_duplicates(meat):
    assert (meat.X.shape, meat.Y.shape, meat.train.sum()) == ((215, 100), (215, 3), 172)
    assert len(np.unique(meat.X, axis=0)) == 215 - 22
    assert "permission note is attached" in meat.note
