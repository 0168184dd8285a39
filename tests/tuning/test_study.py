import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import ElasticNet, LinearSVC, LogisticRegression, Ridge, scaling_study
from regtune.selection.alignment import estimate_exponent, is_identified
from tests.estimators.catalog import KINDS, assert_same_model, each


@each(["ridge", "lasso", "multinomial_l1", "l2_hinge", "one_vs_rest"])
@pytest.mark.parametrize("variant", ["plain", "weights and groups", "pipeline"])
def test_the_curves_equal_a_loop_over_shuffled_splits(kind, variant):
    X, y = kind.data()
    weight, groups, splitter = np.ones(60), None, ShuffleSplit
    if variant == "weights and groups":
        weight, groups, splitter = np.linspace(0.2, 4, 60), np.arange(60) // 3, GroupShuffleSplit
    scaled = variant == "pipeline"
    model = make_pipeline(StandardScaler(), kind()) if scaled else kind()
    options = {"fractions": (0.6, 0.4), "n_splits": 3, "test_size": 0.3, "random_state": 4}
    options |= {"grid": kind.grid[::-1], "scoring": "accuracy" if kind.n_classes else "r2"}
    study = scaling_study(model, X, y, sample_weight=weight, groups=groups, **options)

    def score(value, train, test):
        model = kind(standardize=scaled, **{kind.parameter: value})
        return model.fit(X[train], y[train], weight[train]).score(X[test], y[test], weight[test])

    assert study.fractions.tolist() == [0.6, 0.4]
    for k, share in enumerate(study.fractions):
        splits = list(
            splitter(3, train_size=share, test_size=0.3, random_state=4).split(X, y, groups)
        )
        scores = np.array([[score(value, *split) for value in kind.grid] for split in splits])
        train, test = np.array([[weight[side].sum() for side in split] for split in splits]).T
        se = scores.std(axis=0, ddof=1) * np.sqrt(1 / 3 + test.sum() / train.sum())
        assert_allclose(study.mean[k], np.average(scores, axis=0, weights=test), atol=1e-6)
        assert_allclose(study.se[k], se, atol=1e-6)
        assert_allclose(study.n_train[k], train.mean())
        assert_allclose(study.best_score[k], study.mean[k].max())
        assert study.best[k] == kind.grid[np.argmax(study.mean[k] > study.mean[k].max() - 1e-12)]


@pytest.mark.parametrize(
    ("name", "to_C"),
    [
        ("l2_squared_hinge", lambda C, n: C),
        ("ridge", lambda alpha, n: 1 / alpha),
        ("lasso", lambda alpha, n: 1 / (n * alpha)),
    ],
)
@pytest.mark.parametrize("exponent", [0, 0.5, 1])
def test_the_recommendation_is_the_mean_of_the_carried_C(name, to_C, exponent):
    kind = KINDS[name]
    X, y = kind.data()
    study = scaling_study(kind(), X, y, grid=8, n_splits=4, size_exponent=exponent)
    C, n_train = to_C(study.best, study.n_train), study.n_train
    assert n_train.tolist() == [18, 30, 42]
    assert_allclose(study.best_scaled, C * n_train)
    for n in (60, 5000):  # Each conversion is its own inverse.
        assert_allclose(study.at(n), to_C(np.mean(C * (n_train / n) ** exponent), n))
    assert study.recommended == study.at(60)
    assert_same_model(study.estimator, kind(**{kind.parameter: study.recommended}).fit(X, y))
    with pytest.raises(ValueError, match=r"^n must be"):
        study.at(0)


def test_ridge_with_gaussian_coefficients_has_exponent_0():
    # Many targets average over draws of the coefficients. The best alpha is σ² / τ² = 36 at any n.
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 60))
    y = X @ random.normal(size=(60, 40)) + 6 * random.normal(size=(400, 40))
    options = {"grid": np.logspace(0, 3, 25), "fractions": (0.15, 0.35, 0.8), "test_size": 0.2}
    study = scaling_study(Ridge(), X, y, n_splits=30, size_exponent=0, **options)
    low, high = study.exponent_interval
    assert -0.2 < low <= study.exponent <= high < 0.2
    assert_allclose([*study.best, study.recommended], 36, rtol=0.25)


def peaked_scores(exponent, noise, n_splits=50):
    sizes, strengths = np.array([100, 300, 1000]), np.tile(np.logspace(4, -2, 30), (3, 1))
    distance = np.log(strengths / (10 * (sizes[:, None] / 300) ** exponent))
    shifts = noise * np.random.default_rng(0).normal(size=(3, n_splits, 1))
    return strengths, sizes, list(1 / (4 + (distance[:, None] + shifts) ** 2))


@pytest.mark.parametrize("exponent", [-0.5, 0, 0.5, 1])
def test_the_exponent_of_curves_with_known_peaks_is_recovered(exponent):
    estimate, (low, high) = estimate_exponent(*peaked_scores(exponent, noise=0.01), seed=0)
    _, (noisy_low, noisy_high) = estimate_exponent(*peaked_scores(exponent, noise=1), seed=0)
    assert_allclose([low, estimate, high], exponent, atol=0.03)
    assert noisy_low < exponent < noisy_high
    assert 0.1 < noisy_high - noisy_low < 0.6


def test_flat_curves_leave_the_exponent_open():
    strengths, sizes, tables = peaked_scores(0, 0)
    assert estimate_exponent(strengths, sizes, [0 * t + 0.7 for t in tables], 0)[1] == (-1, 2)


def test_one_size_gives_no_exponent_and_one_split_no_interval():
    X, y = KINDS["ridge"].data()
    assert np.isnan(scaling_study(Ridge(), X, y, fractions=[0.5], n_splits=2).exponent)
    assert np.isnan(scaling_study(Ridge(), X, y, n_splits=1).exponent_interval).all()


@pytest.mark.parametrize(
    ("mean", "expected"),
    [
        ([0, 0, 0.95, 1, 0, 0], True),
        ([0, 0.95, 0, 1, 0, 0], False),  # They span a factor of 16.
        ([0.95, 1, 0, 0, 0, 0], False),
        ([0, 0, 0, 0, 0, 1], False),
    ],
)
def test_identified_needs_a_narrow_peak_inside_the_grid(mean, expected):
    assert is_identified(4.0 ** -np.arange(6), np.array(mean), np.full(6, 0.1)) == expected


def test_a_sharp_peak_is_identified_and_a_plateau_is_not():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 200))
    y = X @ random.normal(size=(200, 30)) + 10 * random.normal(size=(600, 30))
    assert scaling_study(Ridge(), X, y, grid=np.logspace(0, 4, 20), n_splits=5).identified
    plateau = scaling_study(LinearSVC(), *KINDS["one_vs_rest"].data(), n_splits=5)
    assert not plateau.identified
    assert "not identified" in repr(plateau)


def test_progress_goes_to_standard_error(capsys):
    scaling_study(Ridge(), *KINDS["ridge"].data(), n_splits=2, progress=True)
    output, errors = capsys.readouterr()
    assert not output
    assert "100%" in errors


def test_a_study_is_immutable_prints_and_pickles():
    study = scaling_study(Ridge(), *KINDS["ridge"].data(), n_splits=3)
    restored = pickle.loads(pickle.dumps(study))
    assert restored.at(500) == study.at(500)
    assert_array_equal(restored.estimator.coef_, study.estimator.coef_)
    for result in (study, restored):
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.recommended = 1
        for name in ("grid", "fractions", "n_train", "mean", "se", "best", "best_scaled"):
            with pytest.raises(ValueError, match="read-only"):
                getattr(result, name)[0] = 0
    assert f"recommended alpha = {study.recommended:.4g}" in repr(restored)
    assert len(repr(restored).splitlines()) <= 8


def test_clear_peaks_are_identified_though_the_test_sets_differ_much():
    X, y = load_breast_cancer(return_X_y=True)
    model, grid = LogisticRegression(standardize=True), np.logspace(-2, 2, 17)
    study = scaling_study(model, X, y, grid=grid, n_splits=50)
    assert (np.ptp(study.mean[:, 5:12], axis=1) < study.se.max(axis=1)).all()
    assert study.identified


def test_both_recommendations_are_given_and_their_disagreement_is_named():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 60))
    y = X @ random.normal(size=(60, 40)) + 6 * random.normal(size=(400, 40))
    options = {"grid": np.logspace(0, 3, 25), "fractions": (0.15, 0.35), "n_splits": 20}
    study = scaling_study(Ridge(), X, y, size_exponent=1, **options)
    assert study.recommended == study.at(400, 1) > 3 * 36
    assert study.recommended_measured == study.at(400, "measured") == study.at(400, study.exponent)
    assert_allclose(study.recommended_measured, 36, rtol=0.3)
    assert f"{study.recommended_measured:.4g} with the measured" in repr(study)
    assert "rule out size_exponent=1; prefer the measured" in repr(study)
    assert not scaling_study(Ridge(), X, y, size_exponent=study.exponent, **options).disagrees
    assert_array_equal(study.to_frame()["best alpha"], study.best)
    with pytest.raises(ValueError, match="No exponent was measured"):
        scaling_study(Ridge(), X, y, fractions=[0.5], n_splits=2).at(400, "measured")


def test_by_default_an_exponent_that_the_data_rule_out_gives_way_to_the_measured_one():
    """Under a normal prior the best ridge is 6² / 1² at any size, so a mean loss has γ = 0."""
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 60))
    y = X @ random.normal(size=(60, 40)) + 6 * random.normal(size=(400, 40))
    options = {"grid": np.logspace(-1.5, 0.5, 17), "fractions": (0.15, 0.35), "n_splits": 10}
    study = scaling_study(ElasticNet(l1_ratio=0), X, y, **options)
    assert study.size_exponent == study.exponent
    assert_allclose(400 * study.estimator.alpha, 36, rtol=0.3)
