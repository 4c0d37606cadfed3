"""The paper's example, and the demo that draws it."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from condens import ConditionalKDE
from condens.datasets import load_geyser

DEMO = Path(__file__).parents[2] / "examples" / "geyser.py"


@pytest.fixture(scope="module")
def model():
    return ConditionalKDE().fit(*load_geyser())


def test_short_waits_bring_long_eruptions(model):
    dist = model.predict_dist([45, 50, 55, 60])
    assert (dist.sf(3) > 0.98).all()
    assert all(region.min() > 3.3 for region in dist.hdr(0.9))


def test_waits_beyond_70_minutes_bring_both_kinds(model):
    dist = model.predict_dist([75, 80, 85, 90])
    assert (np.abs(dist.sf(3) - 0.5) < 0.25).all()
    valley = dist.pdf(np.linspace(2, 4, 50)[:, None]).min(axis=0)
    assert (valley < 0.2 * np.minimum(dist.pdf(2), dist.pdf(4))).all()
    for modes in dist.modes():
        assert np.abs(modes - 2).min() < 0.25
        assert np.abs(modes - 4).min() < 0.35


def test_the_demo_prints_the_bandwidths_and_saves_two_figures(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(DEMO), str(tmp_path / "demo")])
    runpy.run_path(str(DEMO), run_name="__main__")
    printed = capsys.readouterr().out
    assert f"{model.bandwidth_x_[0]:.2f}" in printed
    assert f"{model.bandwidth_y_:.3f}" in printed
    for name in ("geyser-scatter.png", "geyser-stacked.png"):
        assert plt.imread(tmp_path / "demo" / name).std() > 0.05
