"""Cox regression beside R's survival and glmnet, whose results cox_reference.R stores."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from regtune import CoxRegression, fit_path, tune

STORED = json.loads(Path(__file__).with_name("cox_reference.json").read_text())
DATA = SimpleNamespace(**{name: np.array(values) for name, values in STORED["data"].items()})
X = DATA.x


def name_of(case):
    return "-".join([case["ties"], *(key for key, value in case.items() if value is True)])


@pytest.fixture(params=STORED["cases"], ids=name_of)
def case(request):
    case = SimpleNamespace(**request.param)
    case.y = np.column_stack([DATA.start, DATA.stop, DATA.event][not case.late :])
    case.weight = DATA.weight if case.weighted else None
    case.rows = {"offset": DATA.offset} if case.weighted else {}
    case.rows |= {"strata": DATA.stratum} if case.stratified else {}
    return case


def test_coefficients_and_survival_curves_are_those_of_coxph(case):
    model = CoxRegression(0.2, ties=case.ties, tol=1e-13).fit(X, case.y, case.weight, **case.rows)
    assert_allclose(model.coef_, case.ridge, atol=1e-6)
    model = CoxRegression(0, ties=case.ties).fit(X, case.y, case.weight, **case.rows)
    assert_allclose(model.coef_, case.plain, atol=1e-6)
    first = {name: values[:3] for name, values in case.rows.items()}
    assert_allclose(model.predict_survival(X[:3], DATA.times, **first), case.survival, atol=1e-6)


def test_the_score_is_the_concordance_of_survival(case):
    model = CoxRegression().fit(X[:, :1], case.y)
    score = model.score(X[:, :1], case.y, case.weight, strata=case.rows.get("strata"))
    assert score == pytest.approx(case.concordance, abs=1e-8)


@pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")
def test_the_path_and_its_curve_are_those_of_glmnet(case):
    model = CoxRegression(l1_ratio=0.7, ties=case.ties, standardize=True, tol=1e-12)
    rows = case.rows | {"sample_weight": case.weight}
    assert fit_path(model, X, case.y, grid=2, **rows).grid[0] == pytest.approx(case.top, rel=1e-6)
    tuning = tune(model, X, case.y, grid=getattr(case, "lambda"), cv=DATA.fold, **rows)
    assert_allclose(tuning.path.coef, case.path, atol=1e-5)
    assert_allclose(tuning.path.deviance_explained, case.explained, atol=1e-5)
    assert_allclose(-tuning.mean, case.deviance, atol=1e-5)
