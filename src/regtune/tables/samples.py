"""The small data sets that come with scikit-learn, as tables."""

import polars as pl
from sklearn import datasets

from regtune.tables.frames import open_frame
from regtune.tables.table import Table


def _iris() -> pl.DataFrame:
    iris = datasets.load_iris()
    names = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    species = pl.Series(iris.target_names[iris.target])
    return pl.DataFrame(iris.data, names, orient="row").with_columns(species=species)


def _diabetes() -> pl.DataFrame:
    diabetes = datasets.load_diabetes(scaled=False)
    features = pl.DataFrame(diabetes.data, diabetes.feature_names, orient="row")
    return features.with_columns(progression=pl.Series(diabetes.target))


def _breast_cancer() -> pl.DataFrame:
    cancer = datasets.load_breast_cancer()
    names = [name.replace(" ", "_") for name in cancer.feature_names.tolist()]
    diagnosis = pl.Series(cancer.target_names[cancer.target])
    return pl.DataFrame(cancer.data, names, orient="row").with_columns(diagnosis=diagnosis)


_SAMPLES = {
    "iris": _iris,
    "iris-sepal": lambda: _iris().drop("petal_length", "petal_width"),
    "diabetes": _diabetes,
    "breast-cancer": _breast_cancer,
}


def open_sample(name: str) -> Table:
    if name not in _SAMPLES:
        known = ", ".join(f"sample:{known}" for known in _SAMPLES)
        raise ValueError(f"there is no sample:{name}; the samples are {known}")
    return open_frame(_SAMPLES[name](), "sample data")
