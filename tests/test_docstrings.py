"""The examples in the docstrings of public classes.

Their `__module__` is the public package, so pytest's search of each file passes them over.
"""

import doctest
import inspect
from importlib import import_module

import condens
import pytest

MODULES = [condens, *(import_module(f"condens.{name}") for name in condens._MODULES)]
EXPORTS = [getattr(module, name) for module in MODULES for name in module.__all__]
CLASSES = {
    base
    for export in filter(inspect.isclass, EXPORTS)
    for base in export.__mro__
    if base.__module__ in [module.__name__ for module in MODULES]
}
EXAMPLES = [
    test
    for cls in sorted(CLASSES, key=repr)
    for test in doctest.DocTestFinder().find(cls, module=False, globs={cls.__name__: cls})
    if test.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_the_example_prints_what_it_shows(example):
    assert doctest.DocTestRunner().run(example).failed == 0
