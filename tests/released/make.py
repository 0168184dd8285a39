"""Store what the installed release offers and writes, for later releases to be tested against.

Run it with the release on the path, never with the working tree::

    git worktree add build/release b9421e6
    PYTHONPATH=build/release/src python tests/released/make.py
"""

import contextlib
import dataclasses
import inspect
import io
import json
import pickle
import re
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp
import typer
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regtune as rt

FOLDER = Path(__file__).parent / "fixtures"
METHODS = ("predict", "decision_function", "predict_proba")
ALPHAS, CS = [1.0, 0.1, 0.01], [0.03, 0.3, 3.0]

#: Models of the command: the data file, and the other arguments of ``regtune fit``.
COMMANDS = {
    "table-ridge": ("homes.csv", "--target price --drop sold,advert --model ridge"),
    "table-log": ("homes.csv", "--target price --drop sold,advert --model lasso --log-target"),
    "table-ols": ("homes.csv", "--target price --drop sold,advert --model ols"),
    "table-text": ("homes.csv", "--target sold --text advert --model logistic --grid 0.1:10:3"),
    "table-svm": ("homes.csv", "--target side --drop advert --model svm --grid 0.1:10:3"),
    "libsvm": ("rows.svm", "--model logistic --grid 0.1:10:3"),
}


def make_data():
    """Inputs and targets by name. ``RandomState`` gives the same numbers in every NumPy."""
    rng = np.random.RandomState(0)
    X = rng.normal(size=(40, 4)) * (rng.uniform(size=(40, 4)) < 0.8)
    y = X @ [2.0, -1.0, 0.0, 0.5] + rng.normal(size=40)
    words = np.array(["quiet", "sunny", "damp", "large"])
    inputs = {
        "dense": X,
        "sparse": sp.csr_array(X),
        "frame": pl.DataFrame(X, schema=list("abcd"), orient="row"),
        "text": [" ".join(["a flat", *words[row > 0]]) for row in X],
    }
    targets = {
        "number": y,
        "numbers": np.c_[y, X[:, 2] + rng.normal(size=40)],
        "two": np.where(y + rng.normal(size=40) > 0, "yes", "no"),
        "three": np.digitize(y + rng.normal(size=40), [-1, 1]),
    }
    return inputs, targets


def estimators():
    """By name: an unfitted estimator, and the names of its input and target."""
    exact, factors = {"tol": 1e-10}, [0.0, 1.0, 2.0, 1.0]
    return {
        "LinearRegression": (rt.LinearRegression(), "frame", "number"),
        "Ridge": (rt.Ridge(np.array([1.0, 5.0]), standardize=True), "dense", "numbers"),
        "RidgeClassifier": (rt.RidgeClassifier(class_weight="balanced"), "dense", "three"),
        "Lasso": (rt.Lasso(0.1, penalty_factors=factors, **exact), "frame", "number"),
        "Lasso-warm": (rt.Lasso(0.1, warm_start=True, **exact), "sparse", "numbers"),
        "ElasticNet": (rt.ElasticNet(0.1, positive=True, **exact), "dense", "number"),
        "LogisticRegression": (rt.LogisticRegression(l1_ratio=1, **exact), "dense", "two"),
        "multinomial-warm": (rt.LogisticRegression(warm_start=True, **exact), "dense", "three"),
        "LinearSVC": (rt.LinearSVC(penalize_intercept=True, **exact), "dense", "three"),
        "hinge-warm": (rt.LinearSVC(loss="hinge", warm_start=True, **exact), "dense", "two"),
        "RidgeCV": (rt.RidgeCV(ALPHAS, store_cv_results=True), "frame", "number"),
        "RidgeCV-per-target": (rt.RidgeCV(ALPHAS, alpha_per_target=True), "dense", "numbers"),
        "RidgeClassifierCV": (rt.RidgeClassifierCV(ALPHAS), "dense", "three"),
        "LassoCV": (rt.LassoCV(alphas=ALPHAS, rule="1se", **exact), "sparse", "number"),
        "ElasticNetCV": (
            rt.ElasticNetCV(alphas=ALPHAS, l1_ratio=[0.3, 0.9], **exact),
            "dense",
            "number",
        ),
        "LogisticRegressionCV": (rt.LogisticRegressionCV(Cs=CS, **exact), "dense", "three"),
        "LinearSVCCV": (rt.LinearSVCCV(Cs=CS, **exact), "dense", "two"),
        "scaled-pipeline": (
            make_pipeline(StandardScaler(), rt.LassoCV(alphas=ALPHAS, **exact)),
            "dense",
            "number",
        ),
        "text-pipeline": (
            make_pipeline(TfidfVectorizer(), rt.LogisticRegression(**exact)),
            "text",
            "two",
        ),
    }


def results():
    """By name: a function of (X, y) that makes a result, and the names of X and y."""

    def call(function, estimator, **options):
        return lambda X, y: function(estimator, X, y, **options)

    exact = {"tol": 1e-10}
    scaled = make_pipeline(StandardScaler(), rt.Lasso(**exact))
    logistic, svm = rt.LogisticRegression(l1_ratio=0.5, **exact), rt.LinearSVC(**exact)
    return {
        "Path-net": (call(rt.fit_path, rt.ElasticNet(**exact), grid=ALPHAS), "frame", "number"),
        "Path-ridge": (call(rt.fit_path, rt.Ridge(), grid=ALPHAS), "dense", "numbers"),
        "Path-multinomial": (call(rt.fit_path, logistic, grid=CS), "dense", "three"),
        "Path-pipeline": (call(rt.fit_path, scaled, grid=ALPHAS), "dense", "number"),
        "Tuning-lasso": (call(rt.tune, rt.Lasso(**exact), grid=ALPHAS), "frame", "number"),
        "Tuning-loo": (call(rt.tune, rt.Ridge(), grid=ALPHAS, cv="loo"), "dense", "number"),
        "Tuning-logistic": (call(rt.tune, logistic, grid=CS, rule="1se"), "dense", "two"),
        "Tuning-pipeline": (call(rt.tune, scaled, grid=ALPHAS), "dense", "number"),
        "ScalingStudy-svm": (call(rt.scaling_study, svm, grid=CS, n_splits=4), "dense", "two"),
        "ScalingStudy-lasso": (
            call(rt.scaling_study, rt.Lasso(**exact), grid=ALPHAS, n_splits=4),
            "dense",
            "number",
        ),
        "RidgeSpectrum": (lambda X, y: rt.ridge_spectrum(X, 2.0), "dense", "number"),
        "HatMatrix": (lambda X, y: rt.hat_matrix(X), "dense", "number"),
    }


def observe(thing, X):
    """What a user can read from a fitted estimator or a result, as plain values."""
    kind = type(thing).__name__
    if kind == "HatMatrix":
        return {"diagonal": thing.diagonal().tolist(), "product": (thing @ X[:, 0] ** 2).tolist()}
    if kind not in ("Path", "Tuning", "ScalingStudy", "RidgeSpectrum"):
        seen = {name: getattr(thing, name)(X) for name in METHODS if hasattr(thing, name)}
        names = [name for name in vars(thing) if name.endswith("_") and name[0] != "_"]
    else:
        seen, names = {}, [f.name for f in dataclasses.fields(thing) if f.name[0] != "_"]
    if kind == "Path":
        names += ["coef", "intercept", "df", "feature_names"]
        seen |= {"predict": thing.predict(X), "estimator(1)": thing.estimator(1).predict(X)}
    if kind == "ScalingStudy":
        seen["at(1000)"] = thing.at(1000)
    seen |= {name: getattr(thing, name) for name in names}
    flat = {}
    for name, value in seen.items():
        if name in ("path", "estimator", "tuning_"):
            flat |= {f"{name}.{key}": inner for key, inner in observe(value, X).items()}
        elif isinstance(value, dict):
            flat |= {f"{name}[{key}]": np.asarray(inner).tolist() for key, inner in value.items()}
        elif name != "origin_":
            flat[name] = np.asarray(value).tolist()
    return flat


def parameters_of(function):
    """Each parameter's name, kind and default, in order."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def signatures():
    """The parameters of every public function, estimator and method; None for an attribute."""
    found = {f"plot.{name}": parameters_of(getattr(rt.plot, name)) for name in rt.plot.__all__}
    for name in rt.__all__:
        thing = getattr(rt, name)
        is_called = inspect.isfunction(thing) or hasattr(thing, "fit")
        found[name] = parameters_of(thing) if is_called else None
        if inspect.isclass(thing) and not issubclass(thing, Warning):
            for member in (member for member in dir(thing) if member[0] != "_"):
                value = getattr(thing, member)
                is_method = inspect.isfunction(value)
                found[f"{name}.{member}"] = parameters_of(value) if is_method else None
    return found


def flags(app):
    """Every argument and option of every command, by the command and its spelling."""
    group, found = typer.main.get_command(app), {}
    for name, command in {"": group, **group.commands}.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        for p in command.params:
            spellings = [f"#{arguments.index(p)}"] if p in arguments else p.opts + p.secondary_opts
            usage, _ = p.get_help_record(typer.Context(command)) or ("", "")
            listed = re.search(r"[<\[](\S+\|\S+)[>\]]", usage)
            for spelling in spellings:
                found[f"{name} {spelling}".strip()] = {
                    "default": repr(p.default),
                    "required": p.required,
                    "is_flag": getattr(p, "is_flag", False),
                    "multiple": p.multiple,
                    "choices": listed[1].split("|") if listed else [],
                }
    return found


def run_command(*arguments):
    main = entry_points(group="console_scripts")["regtune"].load()
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([*map(str, arguments)]) == 0


def predict_command(model, data, out):
    """The columns that ``regtune predict`` writes."""
    proba = ["--proba"] if hasattr(rt.load(model), "predict_proba") else []
    run_command("predict", model, FOLDER / data, "--out", out, *proba)
    return pl.read_csv(out).to_dict(as_series=False)


def command_input(data):
    """A data file of the command, as its model takes it in Python."""
    return pl.read_csv(FOLDER / data) if data.endswith(".csv") else make_data()[0]["sparse"]


def write_data_files(inputs, targets):
    X = inputs["dense"]
    homes = {
        "area": (80 + 20 * X[:, 0]).round(1),
        "age": [None if k % 9 == 0 else round(30 + 8 * age, 1) for k, age in enumerate(X[:, 1])],
        "side": np.array(["north", "south", "west"])[targets["three"]],
        "advert": inputs["text"],
        "sold": targets["two"],
        "price": (200 + 15 * targets["number"]).round(2),
    }
    pl.DataFrame(homes).write_csv(FOLDER / "homes.csv")
    dump_svmlight_file(X, targets["two"] == "yes", str(FOLDER / "rows.svm"), zero_based=False)


def write_json(name, entries):
    """One entry a line, so that the file can be read and compared."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    (FOLDER / name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def store():
    for folder in ("pickles", "models"):
        (FOLDER / folder).mkdir(parents=True, exist_ok=True)
    inputs, targets = make_data()
    write_data_files(inputs, targets)
    observed, saved, written = {}, {}, {}

    def keep(name, thing, X):
        (FOLDER / "pickles" / f"{name}.pkl").write_bytes(pickle.dumps(thing, protocol=5))
        observed[name] = observe(thing, X)

    for name, (estimator, X, y) in estimators().items():
        keep(name, estimator.fit(inputs[X], targets[y]), inputs[X])
        if not name.endswith("pipeline"):
            rt.save(estimator, model := FOLDER / "models" / f"{name}.json")
            saved[name] = observe(rt.load(model), inputs[X])
    for name, (make, X, y) in results().items():
        keep(name, make(inputs[X], targets[y]), inputs[X])
    for name, (data, options) in COMMANDS.items():
        model, out = FOLDER / "models" / f"{name}.json", FOLDER / "predictions.csv"
        run_command("fit", FOLDER / data, *options.split(), "--out", model)
        keep(name, rt.load(model), command_input(data))
        saved[name], written[name] = observed[name], predict_command(model, data, out)
        out.unlink()

    write_json("signatures.json", signatures())
    write_json("flags.json", flags(import_module("regtune.cli").app))
    write_json("pickles.json", observed)
    write_json("models.json", saved)
    write_json("predictions.json", written)


if __name__ == "__main__":
    store()
