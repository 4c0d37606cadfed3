"""The Python blocks of each page run in order, as one script, and print what they show."""

import inspect
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
SHOWN = "# ->"
PAGES = [
    page
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def run(script, name):
    """What the script prints, by the number of the line on which each call of `print` ends."""
    printed = {}

    def record(*values, **_):
        line = inspect.getframeinfo(inspect.currentframe().f_back).positions.end_lineno
        printed.setdefault(line, []).extend(map(str, values))

    exec(compile(script, name, "exec"), {"__name__": "manual", "print": record})
    return {line: " ".join(values) for line, values in printed.items()}


def agrees(printed, shown):
    """Whether the words are the same, and the numbers within one of the last digit shown."""

    def words(text):
        return "".join(NUMBER.sub("#", text).split())

    def close(number, rounded):
        digits, _, exponent = rounded.partition("e")
        last_digit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
        return abs(float(number) - float(rounded)) <= (1.01 * last_digit if "." in digits else 0.5)

    pairs = zip(NUMBER.findall(printed), NUMBER.findall(shown), strict=True)
    return words(printed) == words(shown) and all(close(*pair) for pair in pairs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "\n".join(BLOCK.findall(page.read_text(encoding="utf-8")))
    printed = run(script, page.name)
    wrong = {
        line.strip(): printed.get(number)
        for number, line in enumerate(script.splitlines(), start=1)
        if SHOWN in line and not agrees(printed.get(number, ""), line.partition(SHOWN)[2])
    }
    assert wrong == {}


def test_a_wrong_result_is_noticed():
    assert agrees("[0.9987 0.4712] long", " [1.00 0.47] long")
    assert not agrees("[0.9987 0.4912] long", " [1.00 0.47] long")
    assert not agrees("[0.9987 0.4712] short", " [1.00 0.47] long")
    assert not agrees("[0.9987]", " [1.00 0.47]")
    assert not agrees("3", " 4")
