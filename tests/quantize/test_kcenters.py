from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from kspine import InputError, OnlineKCenters


def stream(kind, rng, count):
    width = rng.integers(1, 7)
    if kind == "normal":
        return rng.normal(size=(count, width))
    if kind == "lattice":  # duplicates, and distances exactly equal to R
        return rng.integers(0, 5, size=(count, width)).astype(float)
    if kind == "exploding":
        return rng.normal(size=(count, width)) * 1.5 ** np.arange(count)[:, None]
    return 1e9 + rng.integers(0, 50, size=(count, width))


KINDS = ["normal", "lattice", "exploding", "offset"]


@pytest.mark.parametrize("growth", [1.05, 2.0, 3.0])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_every_invariant_holds_after_every_point(kind, growth, seed):
    rng = np.random.default_rng(seed)
    points, k = stream(kind, rng, 120), int(rng.integers(1, 12))
    quantizer, radius = OnlineKCenters(k, growth), 0
    for seen, point in enumerate(points, 1):
        centres = quantizer.learn_one(point).centers
        assert 1 <= len(centres) <= k
        assert (centres[:, None] == points[:seen]).all(axis=2).any(axis=1).all()
        assert quantizer.radius >= radius
        radius = quantizer.radius
        assert (pdist(centres) >= radius * (1 - 1e-12)).all() and (pdist(centres) > 0).all()
        assert quantizer.multiplicities.sum() == seen and quantizer.multiplicities.min() >= 1
        assert quantizer.certificate.covering_bound == radius * growth / (growth - 1)
        assert cdist(points[:seen], centres).min(axis=1).max() <= radius * growth / (growth - 1)
        assert (radius == 0) == (len(np.unique(points[:seen], axis=0)) <= k)


def best_radius_on_a_line(values, k):
    """With centres anywhere: try every way to cut the sorted values into k runs."""
    values = np.sort(values)
    return min(
        max(np.ptp(run) / 2 for run in np.split(values, cuts))
        for cuts in combinations(range(1, len(values)), k - 1)
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(15))
def test_doubling_is_within_eight_times_the_best_radius(kind, seed):
    rng = np.random.default_rng(seed)
    points, k = stream(kind, rng, 14), int(rng.integers(1, 5))
    apart = cdist(points, points)
    best = min(apart[:, list(some)].min(axis=1).max() for some in combinations(range(14), k))
    for rows, optimum in (points, best), (points[:, :1], best_radius_on_a_line(points[:, 0], k)):
        quantizer = OnlineKCenters(k).learn_many(rows)
        assert cdist(rows, quantizer.centers).min(axis=1).max() <= 8 * optimum
        assert quantizer.certificate.lower_bound <= optimum * (1 + 1e-12)
        assert quantizer.certificate.covering_bound <= 8 * optimum * (1 + 1e-12)


def plain_doubling(points, k, growth):
    centres, counts, radius = [], [], 0.0

    def offer(point, count, centres, counts):
        apart = [np.linalg.norm(point - centre) for centre in centres]
        if apart and (min(apart) < radius or min(apart) == 0):
            counts[int(np.argmin(apart))] += count
        else:
            centres.append(point)
            counts.append(count)

    for point in points:
        offer(point, 1, centres, counts)
        while len(centres) > k:
            radius = (radius or pdist(centres).min()) * growth
            old, centres, counts = zip(centres, counts, strict=True), [], []
            for centre, count in old:
                offer(centre, count, centres, counts)
    return np.array(centres), counts, radius


@pytest.mark.parametrize(("k", "growth"), [(5, 2.0), (90, 1.05)])
def test_it_equals_the_plain_algorithm_in_any_batches(k, growth):
    points = np.random.default_rng(k).normal(size=(400, 5))
    centres, counts, radius = plain_doubling(points, k, growth)
    quantizer = OnlineKCenters(k, growth)
    for batch in np.split(points, [1, 1, 7, 150]):
        quantizer.learn_many(batch)
    assert np.array_equal(quantizer.centers, centres)
    assert quantizer.multiplicities.tolist() == counts
    assert quantizer.radius == pytest.approx(radius)


@pytest.mark.parametrize("bad", [[[1, np.nan]], [[1, 1e200]], [[1, 2, 3]], [[1, "red"]], [1, 2]])
def test_bad_points_change_nothing(bad):
    quantizer = OnlineKCenters(3).learn_one([0, 0])
    with pytest.raises(InputError):
        quantizer.learn_many([[5, 5], *bad])
    assert quantizer.multiplicities.tolist() == [1]


@pytest.mark.parametrize(("k", "growth"), [(0, 2), (2.5, 2), (3, 1), (3, np.nan)])
def test_bad_settings_are_refused(k, growth):
    with pytest.raises(InputError):
        OnlineKCenters(k, growth)
