"""The pictures show the model's own numbers, under the columns' names."""

import pickle

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE, plot
from condens.datasets import load_geyser
from matplotlib.dates import num2date
from sklearn.exceptions import NotFittedError

VIEWS = [plot.stacked, plot.hdr, plot.heatmap, plot.slices, plot.quantiles]
PICTURES = [*VIEWS, plot.calibration]


@pytest.fixture(scope="module")
def geyser():
    waiting, duration = load_geyser()
    return ConditionalKDE().fit({"waiting": waiting}, pd.Series(duration, name="duration"))


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "country": "nl",
            "_area $a^$": rng.uniform(20, 120, 1500),
            "town": rng.choice(["$x_$", "b", "c"], 1500, p=[0.2, 0.7, 0.1]),
            "grade": pd.Categorical.from_codes(rng.integers(3, size=1500), [*"LMH"], ordered=True),
            "garden": rng.random(1500) < 0.3,
        }
    )
    price = pd.Series(rng.exponential(frame["_area $a^$"]), name="price $^$")
    model = ConditionalKDE(bandwidth="normal_reference", y_bounds=(0, None)).fit(frame, price)
    return pickle.loads(pickle.dumps(model))


def words(ax):
    ax.figure.canvas.draw()
    return " ".join(text.get_text() for text in ax.figure.findobj(plt.Text))


@pytest.mark.parametrize("picture", PICTURES)
def test_a_picture_uses_the_axes_given_and_the_names(picture, geyser):
    _, ax = plt.subplots()
    assert picture(geyser, ax=ax) is ax
    assert "duration" in words(ax)
    assert "waiting" in words(ax) or picture is plot.calibration


@pytest.mark.parametrize("picture", PICTURES)
def test_mixed_columns_with_awkward_names_after_unpickling(picture, mixed):
    assert r"price \$^\$" in words(picture(mixed))


@pytest.mark.parametrize("view", VIEWS)
def test_a_category_can_move_while_the_rest_are_held(view, mixed):
    shown = words(view(mixed, column="town", at={"garden": True, 1: 50}))
    assert r"\$x_\$" in shown
    assert r"at _area \$a^\$ = 50, grade = M, garden = True" in shown


def test_held_columns_default_to_typical_values(mixed):
    ax = plot.slices(mixed, [60], level=None)
    y, density = ax.lines[0].get_data()
    row = {"country": "nl", "_area $a^$": 60, "town": "b", "grade": "M", "garden": False}
    np.testing.assert_allclose(density, mixed.predict_dist(row).pdf(y))
    assert y[0] == 0
    assert "= 60" in ax.get_legend().get_texts()[0].get_text()


def test_ordered_levels_keep_their_order(mixed):
    labels = plot.hdr(mixed, column="grade").get_xticklabels()
    assert [label.get_text() for label in labels] == ["L", "M", "H"]


def test_ridges_stand_on_their_x_and_share_one_scale(geyser):
    y = np.linspace(0, 7, 300)
    ridges = np.array([line.get_ydata() for line in plot.stacked(geyser, [80, 50, 65], y).lines])
    heights, densities = ridges.T - [50, 65, 80], geyser.predict_dist([50, 65, 80]).pdf(y[:, None])
    np.testing.assert_allclose(heights / heights.max(), densities / densities.max(), atol=1e-12)


def test_bars_are_the_regions(geyser):
    bars = plot.hdr(geyser, [80], levels=0.8).patches
    ends = [(bar.get_y(), bar.get_y() + bar.get_height()) for bar in bars]
    np.testing.assert_allclose(ends, geyser.predict_dist([80]).hdr(0.8)[0])


def test_a_fill_value_leaves_the_regions_in_view():
    rng = np.random.default_rng(0)
    x = rng.random(200)
    y = np.append(-9999, rng.normal(15 + 3 * x[1:]))
    bottom, top = plot.hdr(AdaptiveConditionalKDE().fit(x, y)).get_ylim()
    assert 10 < bottom < top < 25


def test_a_common_price_is_drawn_though_it_looks_like_a_fill_value():
    rng = np.random.default_rng(0)
    model = ConditionalKDE().fit(rng.random(300), rng.choice([0.99, 1.99, 99.99], 300))
    assert max(bar.get_y() for bar in plot.hdr(model).patches) == 99.99


def test_colours_are_the_densities(geyser):
    x, y = np.linspace(50, 90, 7), np.linspace(1, 5, 9)
    mesh = plot.heatmap(geyser, x, y).collections[0]
    np.testing.assert_allclose(mesh.get_array(), geyser.predict_dist(x).pdf(y[:, None]))


def test_calibration_tells_a_good_model_from_one_that_is_too_wide():
    x, noise = np.random.default_rng(0).standard_normal((2, 4000))
    gaps = []
    for h_y in (0.15, 1.5):
        model = ConditionalKDE(bandwidth=(0.15, h_y)).fit(x[:2000], (x + noise)[:2000])
        levels, shares = plot.calibration(model, x[2000:], (x + noise)[2000:]).lines[-1].get_data()
        gaps.append(np.abs(shares - levels).max())
    assert gaps[0] < 0.04 < 0.1 < gaps[1]


def test_outliers_do_not_set_the_ranges():
    x, y = np.random.default_rng(0).standard_cauchy((2, 5000))
    ax = plot.heatmap(ConditionalKDE(bandwidth=(1, 0.3)).fit(x, y))
    assert np.abs([ax.get_xlim(), ax.get_ylim()]).max() < 40


def test_the_sketch_misses_no_phase_of_periodic_rows():
    hours = np.tile(np.arange(24.0), 1000)
    model = ConditionalKDE(bandwidth=(1, 1)).fit(hours, np.sin(np.arange(24_000)))
    assert len(plot.hdr(model).lines[0].get_xdata()) == 24


@pytest.mark.parametrize("options", [{"method": "local_linear"}, {"guard": False}])
@pytest.mark.parametrize("picture", [plot.stacked, plot.heatmap, plot.slices])
def test_other_weights_can_be_drawn(picture, options):
    assert picture(ConditionalKDE(**options).fit(*load_geyser())).has_data()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"column": "size"}, "column names 'size'"),
        ({"column": "country"}, "'country' of X is constant"),
        ({"at": {"town": ["b", "c"]}}, "one value for each"),
        ({"at": {1: 50}}, "which moves"),
        ({"at": [1]}, "at must map"),
        ({"x": []}, "no values"),
        ({"x": [np.nan]}, "missing value"),
        ({"y": [1]}, "at least 2"),
    ],
)
def test_bad_arguments_are_refused_before_a_figure_opens(mixed, arguments, message):
    with pytest.raises(ValueError, match=message):
        plot.stacked(mixed, **arguments)
    assert not plt.get_fignums()


@pytest.mark.parametrize("picture", PICTURES)
def test_only_fitted_estimators_are_drawn(picture):
    with pytest.raises(NotFittedError):
        picture(ConditionalKDE())
    with pytest.raises(ValueError, match="not a list"):
        picture([1, 2])


def test_slices_are_shaded_by_their_bands(geyser):
    y = np.linspace(1, 6, 50)
    ax = plot.slices(geyser, [80], y, level=0.8)
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(heights), np.unique(geyser.confidence_band(80, y, 0.8)))
    assert not plot.slices(geyser, level=None).collections
    assert np.isfinite(plot.slices(geyser, [500]).get_ylim()).all()


def test_the_adaptive_estimator_is_drawn_without_bands():
    model = pickle.loads(pickle.dumps(AdaptiveConditionalKDE().fit(*load_geyser())))
    assert all(picture(model).has_data() for picture in PICTURES)
    assert not plot.slices(model).collections


def test_a_point_mass_upsets_neither_the_scale_nor_the_calibration():
    x, noise = np.random.default_rng(0).standard_normal((2, 1600))
    y = np.maximum(x + noise, 0)
    model = AdaptiveConditionalKDE(y_bounds=(0, None)).fit(x[:600], y[:600])
    assert plot.slices(model).get_ylim()[1] < 2
    assert plot.heatmap(model).collections[0].norm.vmax < 2
    levels, shares = plot.calibration(model, x[600:], y[600:]).lines[-1].get_data()
    assert np.abs(shares - levels).max() < 0.06


def test_a_date_can_be_held_and_many_levels_are_thinned():
    rows = np.arange(400)
    frame = pd.DataFrame(
        {"shop": [f"s{row % 40}" for row in rows], "day": pd.date_range("2020", None, 400)}
    )
    model = ConditionalKDE(bandwidth="normal_reference").fit(frame, np.sin(rows))
    ax = plot.slices(model, at={"day": frame["day"][0]})
    y, density = ax.lines[0].get_data()
    np.testing.assert_allclose(density, model.predict_dist(frame[:1]).pdf(y))
    assert len(ax.lines) == 6


def test_a_model_that_kept_only_bins_is_drawn_without_bands(monkeypatch):
    monkeypatch.setattr("condens._dask.reading.MAX_WHOLE_ROWS", 1000)
    x, noise = da.random.default_rng(0).standard_normal((2, 400_000), chunks=(1, 100_000))
    model = ConditionalKDE(bandwidth=(0.2, 0.2)).fit(x, x + noise)
    with pytest.raises(ValueError, match="keeps only bins"):
        model.confidence_band(0, [0, 1])
    assert all(picture(model).has_data() for picture in PICTURES)


def test_quantile_curves_are_the_models(geyser):
    lines = plot.quantiles(geyser, [55, 80], levels=[0.1, 0.9]).lines
    expected = geyser.predict([55, 80], quantiles=[0.9, 0.1]).T
    np.testing.assert_allclose([line.get_ydata() for line in lines], expected)


def test_a_point_mass_is_a_stem_at_its_probability():
    x, noise = np.random.default_rng(0).standard_normal((2, 600))
    model = ConditionalKDE().fit(x, np.maximum(x + noise, 0))
    stems = plot.slices(model, [0.5]).figure.axes[1]
    np.testing.assert_allclose(stems.lines[0].get_ydata(), model.predict_dist([0.5]).pmf(0))


def test_calibration_shows_a_density_that_misses_a_mass():
    x, noise = np.random.default_rng(0).standard_normal((2, 600))
    y = np.maximum(x + noise, 0)
    model = ConditionalKDE(bandwidth=(0.3, 0.01), y_bounds=(0, None)).fit(x, y)
    assert plot.calibration(model, x, y).lines[-1].get_ydata()[0] == pytest.approx(np.mean(y == 0))


def test_counts_are_steps_at_whole_ages_and_are_calibrated():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 81, 3000)
    visits = rng.poisson(age / 100)
    model = ConditionalKDE().fit(age[:1500], visits[:1500])
    assert all(picture(model).has_data() for picture in PICTURES)
    assert (plot.hdr(model).lines[0].get_xdata() % 1 == 0).all()
    edges, heights = plot.slices(model, [40]).lines[0].get_data()
    np.testing.assert_allclose(edges[:4], [-0.5, 0.5, 0.5, 1.5])
    np.testing.assert_allclose(heights[[0, 2]], model.predict_dist([40]).pmf([0, 1]))
    levels, shares = plot.calibration(model, age[1500:], visits[1500:]).lines[-1].get_data()
    assert np.abs(shares - levels).max() < 0.05


def test_dates_are_drawn_as_dates():
    days = pd.date_range("2020-01-01", periods=400)
    due = days + pd.to_timedelta(np.random.default_rng(0).normal(30, 9, 400), "D")
    model = ConditionalKDE(bandwidth="normal_reference").fit({"day": days}, due)
    ax = plot.quantiles(model)
    assert {num2date(end).year for end in ax.lines[0].get_xydata()[10]} == {2020}
    assert "day = 2020-" in words(plot.slices(model))
