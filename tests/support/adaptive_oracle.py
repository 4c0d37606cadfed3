"""The adaptive estimator at one point, by its formulas.

It reads the fitted parameters from the saved state, and runs none of the estimator's code.
"""

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

from tests.support import oracle

LEVEL_DISTANCE = 6


def warp(state, values):
    """The warped values, and the slopes there."""
    u = (values - state["origin"]) / state["unit"]
    inside = np.clip(u, *state["bend"])
    slope = (1 + inside**2) ** -0.5
    warped = (np.arcsinh(inside) + (u - inside) * slope - state["shift"]) / state["stretch"]
    return warped, slope / state["unit"] / state["stretch"]


def unwarp(state, t):
    curved = t * state["stretch"] + state["shift"]
    inside = np.clip(curved, *np.arcsinh(state["bend"]))
    return state["origin"] + state["unit"] * (np.sinh(inside) + (curved - inside) * np.cosh(inside))


def kernel_weights(smoother, point):
    """Each row's weight under the widened kernel."""
    *log_bandwidths, log_exponent, _, _ = smoother["parameters"]
    differences = smoother["points"] - point[smoother["columns"]]
    squares = np.where(smoother["unordered"], LEVEL_DISTANCE * (differences != 0), differences**2)
    falls = (squares / np.exp(log_bandwidths) ** 2).sum(axis=1) / 2
    order = np.argsort(falls)
    enough = np.cumsum(smoother["sample_weight"][order]) >= smoother["neighbours"]
    variance = max(1, falls[order][enough][0] / np.exp(log_exponent))
    return smoother["sample_weight"] * np.exp(-falls / variance)


def smooth(smoother, point, response=None):
    """A smoother's statistic. A density is taken at `response`."""
    weights, y = kernel_weights(smoother, point), smoother["responses"]
    size, shrinkage = np.exp(smoother["parameters"][-2]), smoother["parameters"][-1]
    if smoother["statistic"] == "mean":
        return weights @ y / (weights.sum() + size)
    if smoother["statistic"] == "density":
        return weights @ stats.norm.pdf(response, (1 - shrinkage) * y, size) / weights.sum()
    offsets = (smoother["points"] - point[smoother["columns"]])[:, ~smoother["unordered"]]
    design = np.c_[np.ones(len(y)), offsets]
    ridge = np.diag([0] + [size] * offsets.shape[1])
    return np.linalg.solve((weights * design.T) @ design + ridge, (weights * y) @ design)[0]


def additive(state, point):
    total = state["intercept"]
    for x, term, values in zip(
        point[state["columns"]], state["terms"], state["values"], strict=True
    ):
        knots = term["knots"]
        if term["unordered"]:
            total += values[knots == x].sum()
        elif knots[0] <= x <= knots[-1]:
            total += np.interp(x, knots, values)
        else:
            total += np.polyval(np.polyfit(knots[[0, -1]], values[[0, -1]], 1), x)
    return expit(total) if state["logistic"] else total


def linear(state, point):
    return state["intercept"] + state["coefficients"] @ point[state["columns"]]


def local(state, point):
    value = state["centre"] + smooth(state["smoother"], point)
    value += 0 if state["baseline"] is None else point[state["baseline"]]
    return np.log(value) if state["logarithm"] else value


def least_squares(state, point):
    straight = point.copy()
    for column, bent in state["warps"].items():
        straight[column] = brentq(lambda x, w=bent, t=point[column]: warp(w, x)[0] - t, -1e4, 1e4)
    return additive(state["lines"], straight)


def boosted(state, point):
    trees, inputs = state["trees"], point[state["inputs"]].astype(np.float32)
    total = state["intercept"]
    for node in trees["roots"]:
        while trees["left"][node] != node:
            column = trees["columns"][node]
            if column in state["common_levels"]:
                levels = state["common_levels"][column].tolist()
                bit = levels.index(inputs[column]) + 1 if inputs[column] in levels else 0
                goes_left = int(trees["left_levels"][node]) >> bit & 1
            else:
                goes_left = inputs[column] < trees["thresholds"][node]
            node = trees["left" if goes_left else "right"][node]
        total += float(trees["values"][node])
    baseline = point[state["baseline"]]
    if state["logistic"]:
        return expit(logit(baseline.clip(1e-4, 1 - 1e-4)) + total)
    return baseline + total


def directions(state, point):
    halves = [
        coefficients @ np.exp(-np.sum((point[state["columns"]] @ metric - centres) ** 2, 1) / 2)
        for metric, centres, coefficients in state["halves"]
    ]
    return np.mean(halves)


REGRESSIONS = {
    "additive": additive,
    "boosted": boosted,
    "directions": directions,
    "least squares": least_squares,
    "linear": linear,
    "local": local,
}


def with_predictions(regressions, point):
    for kind, state in regressions:
        point = np.append(point, REGRESSIONS[kind](state, point))
    return point


def embed(embedding, x):
    """For columns that are all numbers."""
    return np.array([warp(w, value)[0] for w, value in zip(embedding["warps"], x, strict=True)])


def member_kernels(member, point):
    """The weights, centres and width of a member's kernels on the warped response."""
    location, scale = 0.0, 1.0
    if member["trend"]:
        location_column, scale_column, span = member["trend"]
        location = np.clip(point[location_column], *span)
        scale = np.exp(point[scale_column])
    density = member["density"]
    weights = kernel_weights(density, point)
    log_width, shrinkage = density["parameters"][-2:]
    location, scale = location + member["offset"] * scale, member["unit"] * scale
    offsets = scale * (1 - shrinkage) * density["responses"]
    return weights / weights.sum(), location, offsets, scale * np.exp(log_width)


def extrapolation(state, unclipped, scale):
    """The shift and the doubt beyond the training range."""
    trend, embedding = state["stack"]["regressions"][0][1], state["embedding"]
    shift = doubt = ranges = wander = 0
    for j, (x, low, high) in enumerate(
        zip(unclipped, embedding["lower"], embedding["upper"], strict=True)
    ):

        def effect(value, j=j):
            return additive(trend, value * np.eye(len(unclipped))[j])

        def slope(start, end, effect=effect):
            return (effect(end) - effect(start)) / (end - start)

        excess, third = x - np.clip(x, low, high), (high - low) / 3
        chord = slope(low, high)
        outer = slope(high - third, high) if excess > 0 else slope(low, low + third)
        clear = min(chord, outer, key=abs) if chord * outer > 0 else 0
        shift += clear * excess
        doubt += np.hypot(clear / 4, (outer - chord) / 2) * abs(excess)
        path = np.array([effect(value) for value in np.linspace(low, high, 33)])
        spreads = [0] + [np.std(path[lag:] - path[:-lag]) for lag in range(1, 17)]
        most_so_far = [max(spreads[: lag + 1]) for lag in range(17)]
        wander += np.interp(32 * abs(excess) / (high - low), range(17), most_so_far) ** 2
        ranges = max(ranges, abs(excess) / (high - low))
    low, high = state["response"]["warp"]["bend"]
    to_long_tail = (shift > 0 and high > 0) or (shift < 0 and low < 0)
    most = np.inf if low == high else 1 + to_long_tail * abs(shift) / 2
    return shift, min(np.sqrt(doubt**2 + wander + (ranges * scale / 2) ** 2), most)


def trend_of(parts):
    """The precision-weighted location and scale of (share, scale, kernels)."""
    precisions = [share / scale**2 for share, scale, _ in parts]
    locations = [location for _, _, (_, location, _, _) in parts]
    return np.average(locations, weights=precisions), np.sum(precisions) ** -0.5


def student_nodes(degrees):
    """Shares and scales of three normals, from the mean and deviation of ln(χ²/n)."""
    if degrees == np.inf:
        return [(1, 1)]
    log_precision = stats.loggamma(degrees / 2, loc=-np.log(degrees / 2))
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    factors = np.exp(-(log_precision.mean() + nodes * log_precision.std()) / 2)
    return zip(weights / weights.sum(), factors, strict=True)


def law(model, x, y, quantity):
    """The pdf or the cdf at one point, for a fit to independent rows."""
    state = model.__getstate__()["state"]["fit"]
    assert state["twins"] is None
    stack, embedding, overfit = state["stack"], state["embedding"], state["overfit"]
    unclipped = embed(embedding, x)
    point = unclipped.clip(embedding["lower"], embedding["upper"])
    predictions = with_predictions(stack["regressions"], point)
    parts = []
    for (_, member), share in zip(stack["members"].values(), stack["shares"], strict=True):
        kernels = member_kernels(member, predictions)
        parts.append((share, kernels[-1] / np.exp(member["density"]["parameters"][-2]), kernels))

    location, scale = trend_of(parts)
    shift, doubt = extrapolation(state, unclipped, scale)
    trusted = (1 - overfit["share"]) * scale**2 / (scale**2 + doubt**2)
    parts = [
        (trusted * share, own_scale, (weights, own_location + shift, offsets, width))
        for share, own_scale, (weights, own_location, offsets, width) in parts
    ]
    for share, factor in student_nodes(overfit["degrees"]):
        added = doubt and doubt / np.sqrt(1 - trusted)
        wide = np.hypot(factor * max(scale, overfit["scale"]), added)
        kernels = np.ones(1), location + shift, np.zeros(1), wide
        parts.append((share * (1 - trusted), wide, kernels))
    return mixture(state["response"], parts, point, y, quantity)


def sinh_normal(quantity, y, bounds):
    """The sinh of a normal that is reflected at the bounds, on its own scale."""
    inside = np.clip(y, *bounds)
    walls = tuple(np.arcsinh(bounds))
    value = oracle.mixture(quantity, np.ones(1), np.zeros(1), 1, np.arcsinh(inside), bounds=walls)
    return value * ((y == inside) / np.hypot(1, y) if quantity == "pdf" else 1)


def mixture(response, parts, point, y, quantity):
    """For a continuous y without caps."""
    support, is_pdf = response["support"], quantity == "pdf"
    limits = support["limits"]
    walls = tuple(warp(response["warp"], end)[0] if np.isfinite(end) else end for end in limits)
    t, slope = warp(response["warp"], y.clip(*limits))
    members = 0
    for part in parts:
        share, scale, (weights, location, offsets, width) = part
        location, room = np.clip(location, *walls), 3 * min(scale, 1)
        # The last part is the normal law, which has no reach.
        low, high = walls if part is parts[-1] else response["reach"]
        own = max(walls[0], min(low, location - room)), min(walls[1], max(high, location + room))
        inside, narrowing = t.clip(*own), min((own[1] - own[0]) / scale, 1)
        offsets, width = narrowing * offsets, narrowing * width
        value = oracle.mixture(quantity, weights, location + offsets, width, inside, bounds=own)
        members += share * value * (t == inside if is_pdf else 1)
    location, scale = trend_of(parts)
    centre, below, above = (unwarp(response["warp"], location + z * scale) for z in (0, -1, 1))
    centre, spread = np.clip(centre, *limits), min((above - below) / 2, limits[1] - limits[0])
    tail = sinh_normal(quantity, (y - centre) / spread, (np.array(limits) - centre) / spread)
    members *= slope * (y == y.clip(*limits)) if is_pdf else 1
    share = response["tail_share"]
    rest = (1 - share) * members + share * tail / (spread if is_pdf else 1)

    remaining, masses = 1, {}
    for value, probability in zip(support["point_masses"], response["probabilities"], strict=True):
        masses[value] = remaining * with_predictions(probability["regressions"], point)[-1]
        remaining -= masses[value]
    outer = response["outer_tail"]
    centre, scale = outer["centre"], outer["scale"]
    bounds = (np.array(support["bounds"]) - centre) / scale
    beyond = sinh_normal(quantity, (y - centre) / scale, bounds) / (scale if is_pdf else 1)
    total = remaining * rest + outer["share"] * beyond
    for value, mass in masses.items():
        total = np.where(y == value, mass, total) if is_pdf else total + mass * (y >= value)
    return total / (1 + outer["share"])
