"""The package as a whole: what it documents, what it imports, and how it does without extras."""

import inspect
import re
import subprocess
import sys
import tomllib
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import condens
import pytest

ROOT = Path(__file__).parents[1]
MODULES = ["condens", *(f"condens.{name}" for name in condens._MODULES)]
EXTRAS = {"arch", "dask", "distributed", "matplotlib", "pandas"}


def run_alone(code):
    """What `code` prints in a fresh interpreter."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def public_members(cls):
    """The methods and properties that condens gives to a class, by name."""
    return {
        name: getattr(cls, name)
        for base in cls.__mro__
        if base.__module__.startswith("condens")
        for name, member in vars(base).items()
        if not name.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property | cached_property))
    }


def has_own_docstring(thing):
    # Dataclasses and named tuples make one up from their signature.
    return bool(thing.__doc__) and not thing.__doc__.startswith(f"{thing.__name__}(")


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_a_docstring(module):
    module = import_module(module)
    things = [module, *(getattr(module, name) for name in module.__all__)]
    missing = [thing.__name__ for thing in things if not has_own_docstring(thing)]
    missing += [
        f"{cls.__name__}.{name}"
        for cls in filter(inspect.isclass, things)
        for name, member in public_members(cls).items()
        if not inspect.getdoc(member)
    ]
    assert missing == []


@pytest.mark.parametrize("module", MODULES)
def test_every_public_module_is_in_the_reference(module):
    page = ROOT / "docs" / "reference" / f"{module.rpartition('.')[2]}.rst"
    assert f".. automodule:: {module}\n" in page.read_text(encoding="utf-8")


def test_the_table_of_sources_names_what_exists():
    page = (ROOT / "docs" / "reference" / "sources.md").read_text(encoding="utf-8")
    cells = [line.split(" | ")[-1] for line in page.splitlines() if line.startswith("| ")]
    names = re.findall(r"`([\w.]+)[`(]", " ".join(cells))
    assert len(names) > 30
    for name in names:
        resolve_name(f"condens:{name}")


def test_the_citation_and_the_changelog_have_this_version():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {version} " in (ROOT / "CHANGELOG.md").read_text("utf-8")


@pytest.mark.parametrize("module", ["compat", "biased", "demix"])
def test_importing_loads_neither_scikit_learn_nor_an_extra(module):
    loaded = set(run_alone(f"import sys, condens.{module}; print(*sys.modules)").split())
    assert f"condens.{module}" in loaded
    assert not loaded & {"sklearn", "statsmodels", *EXTRAS}


WITHOUT_EXTRAS = f"""
import sys

class Absent:
    def find_spec(self, name, path, target=None):
        if name in {EXTRAS}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, Absent())

import condens
from condens import AdaptiveConditionalKDE, ConditionalKDE, biased, plot
from condens.datasets import load_geyser

x, y = load_geyser()
AdaptiveConditionalKDE().fit(x, y).predict([55])
model = ConditionalKDE().fit(x, y)
[getattr(condens, name) for name in dir(condens) if name[0] != "_"]  # As help() does.
for feature in [
    lambda: plot.stacked(model),
    lambda: plot.hdr(model),
    lambda: plot.heatmap(model),
    lambda: plot.slices(model),
    lambda: plot.calibration(model, x, y),
    lambda: biased.length_biased(x).plot(),
    lambda: condens.finance,
]:
    try:
        feature()
    except ImportError as error:
        print(error)
"""


def test_without_its_extra_a_feature_says_what_to_install():
    advised = re.findall(r"pip install \S*\[(\w+)\]", run_alone(WITHOUT_EXTRAS))
    assert advised == ["plot"] * 6 + ["finance"]
