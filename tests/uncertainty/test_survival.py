"""Cox's standard errors and the Brier score, beside the results of R's survival in survival/."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from regtune import CoxRegression, CoxRegressionCV, assess, infer, tune
from regtune.families.survival_curves import Cohort, Status, kaplan_meier

ROWS, ERRORS, CURVES = (
    pd.read_csv(Path(__file__).parent / "survival" / f"{name}.csv")
    for name in ("data", "errors", "curves")
)
N = len(ROWS)
X = ROWS[["x1", "x2", "x3"]].to_numpy()
Y = ROWS[["stop", "event"]].to_numpy()
OUTCOMES = np.column_stack([ROWS.event, ROWS.stop, np.full(N, -np.inf), np.zeros(N)])
CASES = dict(list(ERRORS.groupby(["ties", "late", "stratified", "weighted"])))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_standard_errors_are_those_of_coxph(case):
    ties, is_late, is_stratified, is_weighted = case
    expected = CASES[case]
    y = ROWS[["start", "stop", "event"]] if is_late else Y
    by_row = {
        "sample_weight": ROWS.weight if is_weighted else None,
        "strata": ROWS.stratum if is_stratified else None,
    }
    model = CoxRegression(0, ties=ties, tol=1e-12)
    summary = model.fit(X, y, **by_row).summary(weights="frequency")
    assert_allclose([summary.coef, summary.se], [expected.coef, expected.se], rtol=1e-5)

    # R makes no allowance for a small sample.
    for groups, name in ((ROWS.group, "clustered"), (np.arange(N), "robust")):
        count = len(np.unique(groups))
        correction = np.sqrt(count / (count - 1) * (N - 1) / (N - 3))
        found = infer(model, X, y, groups=groups, **by_row)
        assert_allclose(found.se, correction * expected[name], rtol=1e-5)


def test_robust_errors_lie_between_the_plain_sandwich_and_the_jackknife():
    model = CoxRegression(0)
    refits = [model.fit(np.delete(X, k, 0), np.delete(Y, k, 0)).coef_ for k in range(N)]
    found = infer(model, X, Y).se
    assert (CASES["efron", False, False, False].robust < found).all()
    assert (found < np.sqrt((N - 1) * np.var(refits, axis=0))).all()


def test_a_column_that_is_constant_within_strata_has_no_error():
    found = infer(CoxRegression(0), np.column_stack([X, ROWS.stratum]), Y, strata=ROWS.stratum)
    assert_allclose(found.se, [*infer(CoxRegression(0), X, Y, strata=ROWS.stratum).se, np.nan])


def test_a_level_without_events_has_no_error():
    is_level = (ROWS.event == 0) & (np.arange(N) < 30)
    found = infer(CoxRegression(0), np.column_stack([X, is_level]), Y)
    expected = infer(CoxRegression(0), X[~is_level], Y[~is_level])
    assert_allclose(found.se, [*expected.se, np.nan], rtol=1e-4)


def test_kaplan_meier_and_the_brier_score_are_those_of_survival():
    times = CURVES.time.to_numpy()
    assert_allclose(kaplan_meier(OUTCOMES, np.ones(N)).at(times), CURVES.kaplan_meier)
    model = CoxRegression(0, ties="breslow", tol=1e-12).fit(X, Y)
    f = model.predict(X)[:, None]
    survival = Cohort(OUTCOMES, np.ones(N), f).survival(f, np.zeros(N), times)[:, 0]
    assert_allclose(survival, model.predict_survival(X, times))
    has_event, weight = Status.at(times, OUTCOMES, np.ones(N))
    assert_allclose((weight * (has_event - 1 + survival) ** 2).mean(axis=0), CURVES.brier, 1e-6)


@pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")
def test_tuning_by_the_brier_score_agrees_with_refits():
    folds = np.arange(N) % 3
    model = CoxRegression(ties="breslow", tol=1e-12)
    options = {"cv": folds, "scoring": "neg_brier_score", "strata": ROWS.stratum}
    tuning = tune(model, X, Y, grid=[1.0, 0.01], **options)
    times = np.quantile(ROWS.stop, np.linspace(0.1, 0.9, 9), method="inverted_cdf")
    has_event, weight = Status.at(times, OUTCOMES, np.ones(N))
    for k, alpha in enumerate(tuning.grid):
        risk = np.empty(has_event.shape)
        for test in (folds == fold for fold in range(3)):
            model.set_params(alpha=alpha).fit(X[~test], Y[~test], strata=ROWS.stratum[~test])
            risk[test] = 1 - model.predict_survival(X[test], times, strata=ROWS.stratum[test])
        assert -tuning.mean[k] == pytest.approx(np.mean(weight * (has_event - risk) ** 2), 1e-5)


def test_the_brier_score_serves_nested_folds_and_refuses_late_entry():
    nested = assess(CoxRegression(), X, Y, scoring="neg_brier_score")
    assert -0.25 < nested.baseline < nested.mean < 0
    with pytest.raises(ValueError, match="followed from time 0"):
        CoxRegressionCV(scoring="neg_brier_score").fit(X, ROWS[["start", "stop", "event"]])
