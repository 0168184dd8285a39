"""The small data sets that come with scikit-learn, and some simulated ones, as tables."""

from functools import partial

import polars as pl
from sklearn import datasets

from regtune.files import simulated
from regtune.files.table import Table, open_frame

_IRIS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
#: The loader, the names of the features if not its own, and the name of the target.
_SAMPLES = {
    "iris": (datasets.load_iris, _IRIS, "species"),
    "iris-sepal": (datasets.load_iris, _IRIS[:2], "species"),
    "diabetes": (partial(datasets.load_diabetes, scaled=False), None, "progression"),
    "breast-cancer": (datasets.load_breast_cancer, None, "diagnosis"),
}
_SIMULATED = {
    "deliveries": simulated.deliveries,
    "coaching": simulated.coaching,
    "patients": simulated.patients,
    "policies": simulated.policies,
}


def open_sample(name: str) -> Table:
    if name in _SIMULATED:
        return open_frame(_SIMULATED[name](), "simulated data", [])
    if name not in _SAMPLES:
        known = ", ".join(f"sample:{known}" for known in (*_SAMPLES, *_SIMULATED))
        raise ValueError(f"there is no sample:{name}; the samples are {known}")
    load, names, target = _SAMPLES[name]
    data = load()
    names = names or [str(feature).replace(" ", "_") for feature in data.feature_names]
    y = data.target_names[data.target] if "target_names" in data else data.target
    frame = pl.DataFrame(data.data[:, : len(names)], names, orient="row")
    return open_frame(frame.with_columns(pl.Series(target, y)), "sample data", [])
