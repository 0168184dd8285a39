"""The small data sets that come with scikit-learn, and a simulated one, as tables."""

from functools import partial

import numpy as np
import polars as pl
from sklearn import datasets

from regtune.files.table import Table, open_frame

_IRIS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
#: The loader, the names of the features if not its own, and the name of the target.
_SAMPLES = {
    "iris": (datasets.load_iris, _IRIS, "species"),
    "iris-sepal": (datasets.load_iris, _IRIS[:2], "species"),
    "diabetes": (partial(datasets.load_diabetes, scaled=False), None, "progression"),
    "breast-cancer": (datasets.load_breast_cancer, None, "diagnosis"),
}
_DELIVERIES = "deliveries"


def open_sample(name: str) -> Table:
    if name == _DELIVERIES:
        return open_frame(_simulate_deliveries(), "simulated data", [])
    if name not in _SAMPLES:
        known = ", ".join(f"sample:{known}" for known in (*_SAMPLES, _DELIVERIES))
        raise ValueError(f"there is no sample:{name}; the samples are {known}")
    load, names, target = _SAMPLES[name]
    data = load()
    names = names or [str(feature).replace(" ", "_") for feature in data.feature_names]
    y = data.target_names[data.target] if "target_names" in data else data.target
    frame = pl.DataFrame(data.data[:, : len(names)], names, orient="row")
    return open_frame(frame.with_columns(pl.Series(target, y)), "sample data", [])


def _simulate_deliveries(n_rows: int = 3_000) -> pl.DataFrame:
    """Minutes to deliver a meal, with rushes at lunch and dinner that differ at the weekend."""
    random = np.random.default_rng(0)
    hour = random.uniform(11, 22, n_rows).round(2)
    day = random.choice(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], n_rows)
    distance = random.gamma(4, 0.9, n_rows).round(1)
    items = 1 + random.poisson(2, n_rows)
    is_weekend = np.isin(day, ["Sat", "Sun"])
    lunch = np.where(is_weekend, 2, 7) * np.exp(-(((hour - 12.5) / 0.9) ** 2))
    dinner = np.where(is_weekend, 17, 10) * np.exp(-(((hour - 19) / 1.4) ** 2))
    minutes = 6 + 7 * np.sqrt(distance) + 0.8 * items + lunch + dinner + random.normal(0, 2, n_rows)
    columns = {"hour": hour, "day": day, "distance": distance, "items": items}
    return pl.DataFrame(columns | {"minutes": minutes.round(1)})
