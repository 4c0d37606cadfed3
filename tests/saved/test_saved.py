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
    0.2228859, 0.3575205, 0.150556, 0.1610403, 0.1336086, 0.1963681, 0.1498609,
    0.09134186, 0.1845709, 0.05059251, 0.4049471, 0.4313304, 0.5012608, 0.6861642,
    0.6154481, 0.8227771, 0.7017354, 0.9155346, 0.8282449, 0.9653905, 0.09270465,
    0, 1.390686, 0.7448259, 0.6339085, 0.2160647, 0.1500269,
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
def test_it_names_no_other_library_no_private_module_and_no_path(path):
    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            assert module.split(".")[0] in ("condens", "numpy", "datetime")
            assert module != "condens._core"
            assert ".1." in path.name or not re.match(r"condens.*\._", module)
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
