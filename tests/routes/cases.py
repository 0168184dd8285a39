"""Small, untidy problems: a seeded draw from every combination of data and options.

To add an option, list its choices in `OPTIONS`, pass it on in `Case.parameters`, and write out what
it means in `oracle.Objective`.
"""

import itertools
import os
import zlib
from functools import cached_property

import numpy as np
from scipy import sparse

from tests.routes.models import MODELS


def tall(random):
    """With columns in other units, far from zero, constant and empty."""
    X = random.normal(0.3, 1, (54, 8)) * (random.random((54, 8)) < 0.7)
    X[:, :2] = random.normal(size=(54, 2))
    X[:, 4:] = X[:, 4:] * [30, 0.1, 0, 0] + [100, 0, 2, 0]
    return X


def wide(random):
    return random.normal(0.3, 1, (39, 48)) * (random.random((39, 48)) < [1] * 2 + [0.6] * 46)


def indicators(random):
    """Two categories and their pairs, so that XᵀX is singular many times over."""
    a, b = random.integers(3, size=60), random.integers(4, size=60)
    return np.hstack(
        [random.normal(size=(60, 2)), np.eye(3)[a], np.eye(4)[b], np.eye(12)[4 * a + b]]
    )


def words(random):
    """Most columns occur in one row or none."""
    X = random.random((39, 170)) * (random.random((39, 170)) < 0.6 / np.arange(1, 171) ** 0.8)
    X[:, :2] = random.normal(size=(39, 2))
    return X


SHAPES = {shape.__name__: shape for shape in (tall, wide, indicators, words)}
STORAGE = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": np.float32,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "csr32": lambda X: sparse.csr_matrix(np.float32(X)),
}
OPTIONS = {
    "storage": list(STORAGE),
    "weights": [None, "uneven", "zeros"],
    "sorted": [False, True],
    "fit_intercept": [True, True, False],
    "standardize": [False, True],
    "factors": [None, None, "uneven", "free", "excluded"],
    "limits": [None, None, None, "positive", "bounds"],
    "offset": [False, False, True],
    "splits": ["folds", "folds", "small"],
    "size_exponent": [0, 0.5, 1],
}
SEED = os.environ.get("REGTUNE_SEED", "0")  # Set another to search for faults.
CLASS_WEIGHTS = [None, "balanced", {0: 2.5, 1: 0.5}]


class Case:
    def __init__(self, name, shape, l1_ratio, seed, **options):
        self.arguments = name, shape, l1_ratio, seed
        self.model, self.shape, self.l1_ratio, self.options = MODELS[name], shape, l1_ratio, options
        random = np.random.default_rng(seed)
        X = SHAPES[shape](random).astype(np.float32).astype(float)  # The same in every storage.
        n_rows, n_columns = X.shape
        signal = X[:, :4] @ [0.8, -0.6, 1, -1] + random.normal(size=n_rows)
        order = np.argsort(signal) if options["sorted"] else np.arange(n_rows)
        self.X, self.y = X[order], self.model.target(signal[order], random)

        self.weight = random.uniform(0.3, 3, n_rows) if options["weights"] else np.ones(n_rows)
        if options["weights"] == "zeros":
            self.weight[::7] = 0
            self.X[::7] *= 64  # Any use of these rows would show.
        self.offset = random.normal(0, 0.5, (n_rows, self.model.n_outputs)) * options["offset"]
        self.factors = (
            random.uniform(0.5, 2, n_columns) if options["factors"] else np.ones(n_columns)
        )
        if options["factors"] == "free":
            self.factors[1] = 0
        if options["factors"] == "excluded":
            self.factors[[0, -1]] = np.inf
        self.lower = np.full(n_columns, 0.0 if options["limits"] == "positive" else -np.inf)
        self.upper = np.full(n_columns, np.inf)
        if options["limits"] == "bounds":
            self.lower = random.choice([-np.inf, -0.2, 0], n_columns)
            self.upper = random.choice([np.inf, 0.3, 0.05], n_columns)
        # Groups of unequal size, whose columns are not adjacent.
        self.groups = (
            np.arange(n_columns) % round(n_columns**0.5) if options.get("groups") else None
        )

    def __repr__(self):
        return f"Case(*{self.arguments}, **{self.options})"

    @cached_property
    def parameters(self):
        names = ("fit_intercept", "standardize", "class_weight", "penalize_intercept")
        names += ("within_groups",)
        given = {name: self.options[name] for name in names if name in self.options}
        if self.options["factors"]:
            given["penalty_factors"] = self.factors
        if self.groups is not None:
            given["feature_groups"] = self.groups
        if self.options["limits"] == "positive":
            given["positive"] = True
        if self.options["limits"] == "bounds":
            given["bounds"] = self.lower, self.upper
        return given

    @property
    def estimator(self):
        return self.model.estimator(self.l1_ratio, **self.parameters)

    @cached_property
    def data(self):
        """The arguments that give `tune` or `fit_path` the data."""
        given = {"X": STORAGE[self.options["storage"]](self.X), "y": self.y}
        if self.options["weights"]:
            given["sample_weight"] = self.weight
        if self.options["offset"]:
            given["offset"] = self.offset.squeeze()
        return given

    @cached_property
    def splits(self):
        """Three folds, or two splits that leave some rows out of both their sides."""
        rows = np.arange(len(self.X))
        if self.options["splits"] == "folds":
            return [(rows[rows % 3 != k], rows[k::3]) for k in range(3)]
        return [(rows[k::2], rows[1 - k :: 4]) for k in range(2)]

    @cached_property
    def splits_with_weight(self):
        return [[rows[self.weight[rows] > 0] for rows in split] for split in self.splits]


def draw(name, count, **choices):
    """Cases that take each shape with each penalty in turn, and use every choice equally often."""
    model, seed = MODELS[name], zlib.crc32(f"{name} {choices} {SEED}".encode())
    choices = OPTIONS | {"class_weight": CLASS_WEIGHTS} | model.options | choices
    if not model.is_classifier:
        del choices["class_weight"]
    random = np.random.default_rng(seed)
    orders = {key: random.permutation(count) + random.integers(6) for key in choices}
    kinds = itertools.product(
        choices.pop("shape", SHAPES), choices.pop("l1_ratio", model.l1_ratios)
    )
    return [
        Case(
            name, *kind, seed + k, **{key: v[orders[key][k] % len(v)] for key, v in choices.items()}
        )
        for k, kind in zip(range(count), itertools.cycle(kinds))
    ]
