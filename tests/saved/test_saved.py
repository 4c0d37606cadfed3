"""Models that earlier releases saved."""

import pickle
import re

import pytest
from condens._saving import saved
from numpy.testing import assert_allclose

from tests.saved.models import FOLDER, QUESTIONS, answers

each_file = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pickle")), ids=lambda p: p.stem)

# The answers that have been corrected since a file was saved, by their places.
# fmt: off
ADAPTIVE = [
    0.2238091, 0.3579837, 0.1499347, 0.1606793, 0.1329506, 0.1959217, 0.1495943,
    0.09117329, 0.1844906, 0.05055061, 0.4052944, 0.4315033, 0.5017408, 0.6864483,
    0.6153929, 0.8227079, 0.701368, 0.9152587, 0.8277657, 0.9650479, 0.09259841,
    0, 1.398204, 0.7497421, 0.6337421, 0.2161738, 0.1500841,
]
# fmt: on
CORRECTED = {
    # The default bandwidth of a population's density is now cross-validated.
    "biased-bait.1": {82: 0.602591286, 83: 0.249738070},
    "biased-ratio.1": {162: 0.527231850, 163: 0.256740745},
    "biased-vardi.1": {162: 0.524679991, 163: 0.241897344},
    # The bump at a point mass is now a true mass, and the heavy tail follows the trend.
    "adaptive.1": dict(enumerate(ADAPTIVE)),
    # Confidence limits now allow for bias.
    "kde.1": {25: 0.004953423, 26: 1.924149434},
}


@each_file
def test_it_gives_the_same_answers(path):
    model, expected = pickle.loads(path.read_bytes())
    corrected = CORRECTED.get(path.stem, {})
    expected = [corrected.get(place, value) for place, value in enumerate(expected)]
    # A fit on bins keeps its tolerance, and not its bits.
    allowed = 1e-3 if "dask" in path.name else 1e-9
    assert_allclose(answers(path.name.split(".")[0], model), expected, rtol=1e-5, atol=allowed)


@each_file
def test_it_needs_no_other_library_and_names_no_path(path):
    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            assert module.split(".")[0] in ("condens", "numpy", "datetime")
            assert module != "condens._core"
            return super().find_class(module, name)

    with path.open("rb") as file:
        Unpickler(file).load()
    assert not re.search(rb"(/[a-z]{3,}){2}", path.read_bytes())


@each_file
def test_an_older_release_refuses_it(path, monkeypatch):
    monkeypatch.setattr(saved, "FORMAT", 0)
    with pytest.raises(ValueError, match=r"saved in format \d+.*upgrade condens"):
        pickle.loads(path.read_bytes())


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_current_format_has_one_of_each_kind(name):
    assert (FOLDER / f"{name}.{saved.FORMAT}.pickle").exists()
