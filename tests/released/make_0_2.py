"""Store what release 0.2.0 added to the files of `make`, for later releases to be tested against.

Run it with that release on the path, never with the working tree::

    git worktree add build/release 43640c9
    PYTHONPATH=build/release/src python -m tests.released.make_0_2
"""

import dataclasses
import json
import lzma
import pickle

import numpy as np
import polars as pl

import regtune as rt
from tests.released import make

FOLDER = make.FOLDER / "0.2.0"
INPUTS, TARGETS = make.make_data()
X = INPUTS["dense"]
COUNTS = np.round(np.exp(TARGETS["number"] / 4))
OUTCOMES = np.c_[np.exp(-TARGETS["number"] / 4), np.arange(40) % 4 > 0]
HOMES = pl.read_csv(make.FOLDER / "homes.csv").with_columns(
    visits=COUNTS, gone=OUTCOMES[:, 1], street=np.arange(40) // 4
)


def estimators():
    return {
        "CoxRegression": rt.CoxRegression().fit(X, OUTCOMES),
        "CoxRegressionCV": rt.CoxRegressionCV(make.ALPHAS).fit(X, OUTCOMES),
        "PoissonRegressorCV": rt.PoissonRegressorCV(make.ALPHAS).fit(X, COUNTS),
        "QuantileRegressor": rt.QuantileRegressor(alpha=0.01).fit(X, TARGETS["number"]),
        "LinearSVRCV": rt.LinearSVRCV(make.CS).fit(X, TARGETS["number"]),
        "LinearSVCCV": rt.LinearSVCCV(Cs=5).fit(X, TARGETS["two"]),
        "MultiTaskLasso": rt.MultiTaskLasso(0.1).fit(X, TARGETS["numbers"]),
        "RidgeCV": rt.RidgeCV(make.ALPHAS).fit(X, TARGETS["number"]),
        "RidgeClassifierCV": rt.RidgeClassifierCV(make.ALPHAS).fit(X, TARGETS["two"]),
    }


def results():
    y, rivals = TARGETS["number"], {"ridge": rt.Ridge(), "lasso": rt.Lasso()}
    return {
        "Assessment": rt.assess(rt.Lasso(), X, y, grid=make.ALPHAS),
        "Comparison": rt.compare(rivals, X, y, grid=make.ALPHAS),
        "Stability": rt.stability(rt.Lasso(), X, y, n_subsamples=10),
        "Inference": rt.LinearRegression().fit(X, y, 1 + COUNTS).summary(),
        "Tuning": rt.tune(rt.Lasso(), X, y, grid=make.ALPHAS, keep_predictions=True),
    }


def analyses():
    def fit(target, **options):
        return rt.fit(HOMES, target, features=["area", "age", "side"], grid=4, **options)

    return {
        "log": fit("price", log_target=True),
        "nested": fit("price", nested=3, group="street"),
        "forward": fit("price", time="street", cv=3),
        "tested": fit("sold", test=HOMES),
        "poisson": fit("visits", model="poisson"),
        "cox": fit("price", event="gone"),
    }


def plain(value):
    return json.loads(json.dumps(value, default=lambda array: np.asarray(array).tolist()))


def observe_model(model):
    """Its predictions, and the parameters of its estimator."""
    is_table = hasattr(model, "steps")
    final = getattr(model[-1], "regressor_", model[-1]) if is_table else model
    seen = {"predict": model.predict(HOMES if is_table else X), "parameters": final.get_params()}
    if not is_table and hasattr(model, "predict_survival"):
        seen["predict_survival"] = model.predict_survival(X, [0.5, 1.5])
    return plain(seen)


def observe(thing):
    """What a user can read from a stored thing, as plain values."""
    if hasattr(thing, "predict"):
        return observe_model(thing)
    seen = {"to_frame": thing.to_frame().to_dict(as_series=False)}
    if isinstance(thing, rt.Analysis):
        seen |= thing.to_dict() | observe_model(thing.model)
        seen["held-out rows"] = thing.predictions().to_dict(as_series=False)
    else:
        skipped = ("path", "estimator", "assessments")
        names = (field.name for field in dataclasses.fields(thing))
        seen |= {n: getattr(thing, n) for n in names if n[0] != "_" and n not in skipped}
    return plain(seen)


def store():
    FOLDER.mkdir(exist_ok=True)
    fitted, tables = estimators(), analyses()
    things = fitted | results() | tables
    for name, thing in things.items():
        (FOLDER / f"{name}.pkl.xz").write_bytes(lzma.compress(pickle.dumps(thing, protocol=5)))
    models = fitted | {name: analysis.model for name, analysis in tables.items()}
    for name, model in models.items():
        rt.save(model, FOLDER / f"{name}.json")
    loaded = {name: observe(rt.load(FOLDER / f"{name}.json")) for name in models}
    make.write_json("0.2.0/pickled.json", {name: observe(each) for name, each in things.items()})
    make.write_json("0.2.0/saved.json", loaded)


if __name__ == "__main__":
    store()
