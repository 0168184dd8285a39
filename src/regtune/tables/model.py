"""The model of a table, which takes what it was fitted on."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from regtune.common.results import make_frame
from regtune.data.inputs import library_of
from regtune.estimators.arguments import check_number
from regtune.estimators.pipelines import earlier_steps, last_step, transform
from regtune.files.frames import Frame
from regtune.tables.columns import Column
from regtune.tables.intervals import Errors
from regtune.tables.lookup import LookUps
from regtune.tables.reading import Reader, matched
from regtune.tables.schema import Schema
from regtune.tables.special import read_special
from regtune.tables.values import Values

#: The roles that add to the linear score.
SHIFTS = ("offset", "exposure")
#: Rows that make more entries are encoded in parts.
_MOST_ENTRIES = 10_000_000


def _last_step_has(method: str) -> Callable[[Any], bool]:
    return lambda model: hasattr(model.steps[-1][1], method)


class TableModel(Pipeline):
    """A `Pipeline` of a `TableEncoder` and an estimator, as `fit` returns it.

    Its methods take a pandas or Polars frame, one row as a dict, a list of such rows, or a dict of
    columns. They find the features, and any offset, exposure and strata, by name. ``offset=`` and
    ``strata=`` take the place of those columns.

    Parameters
    ----------
    steps : list of (name, step)
    other_columns : tuple of Column
        The columns of the schema that are no features.
    transform_input, memory, verbose
        As for a `Pipeline`.

    Attributes
    ----------
    schema : Schema
        How it reads each column.
    errors_ : Errors or None
        What `predict_interval` knows of the held-out errors.

    Examples
    --------
    >>> from regtune import fit
    >>> model = fit("sample:iris-sepal").model
    >>> model.predict({"sepal_length": 5.0, "sepal_width": 3.5}).tolist()
    ['setosa']
    """

    errors_: Errors | None = None

    def __init__(
        self,
        steps: Any,
        *,
        other_columns: tuple[Column, ...] = (),
        transform_input: Any = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.other_columns = other_columns

    @property
    def schema(self) -> Schema:
        encoder = self.steps[0][1]
        if not hasattr(encoder, "columns_"):
            check_is_fitted(encoder)
        return Schema(encoder.columns_, tuple(self.other_columns), tuple(encoder.missing))

    def __getitem__(self, index: Any) -> Any:
        """A part of the steps knows nothing of the table, so it is a plain `Pipeline`."""
        return Pipeline(self.steps, memory=self.memory, verbose=self.verbose)[index]

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit to other rows, at the same strength and with the same kinds of columns."""
        self.errors_ = None  # They were those of the old rows.
        prefix = f"{self.steps[-1][0]}__"
        encoder = self.steps[0][1]
        given = {name.removeprefix(prefix): value for name, value in params.items()}
        frame = Frame.of(X)
        reader = Reader.of_frame(encoder.missing)
        by_row = self._by_row(frame, reader, given, with_strata=True)
        super().fit(X, y, **{prefix + name: value for name, value in by_row.items()} | params)
        return self

    def predict(self, X: Any, **by_row: Any) -> Any:
        """Predict each row, as a number or as a label of the target's own type."""
        return self._apply(last_step(self).predict, X, by_row)

    @available_if(_last_step_has("predict_proba"))
    def predict_proba(self, X: Any, **by_row: Any) -> Any:
        """The probability of each of `classes_`."""
        return self._apply(last_step(self).predict_proba, X, by_row)

    @available_if(_last_step_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **by_row: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return self._apply(last_step(self).predict_log_proba, X, by_row)

    @available_if(_last_step_has("decision_function"))
    def decision_function(self, X: Any, **by_row: Any) -> Any:
        """The linear score of each class."""
        return self._apply(last_step(self).decision_function, X, by_row)

    @available_if(_last_step_has("predict_survival"))
    def predict_survival(self, X: Any, times: Any, **by_row: Any) -> Any:
        """The probability that each row has had no event up to each time, as (rows, times)."""
        return self._apply(last_step(self).predict_survival, X, by_row, times, with_strata=True)

    def predict_interval(self, X: Any, level: float = 0.9, **by_row: Any) -> Any:
        """The range in which each row's target lies with that probability, as (rows, 2).

        It comes from the errors on held-out rows, and is wider for rows like those with large
        errors. For a target that is never negative, neither is the range.
        """
        level = check_number(level, "level", 0, 1)
        estimator = last_step(self)
        if hasattr(estimator, "classes_") or hasattr(estimator, "predict_survival"):
            raise ValueError(
                "intervals are for a number, a count or an amount; this model gives none"
            )
        if (errors := self.errors_) is None:
            raise ValueError(
                "this model has no held-out errors to make intervals from; regtune fit keeps them "
                "from version 0.3 on, unless it runs on a cluster"
            )
        values, by_row = self._read(X, by_row, with_strata=False)
        features = self.steps[0][1]._plain_matrix(values)
        return errors.interval(self.predict(values, **by_row), features, level)

    def explain(self, X: Any, offset: Any = None) -> Any:
        """Return a frame of what the intercept, each term and any offset add to each row's f.

        f is the prediction, or under a log link its logarithm, or the `decision_function`. With
        more than two classes, each has columns of its own, such as ``"age [setosa]"``.
        """
        values, by_row = self._read(X, {"offset": offset}, with_strata=False)
        tables = self.lookups()
        suffixes = [f" [{label}]" for label in tables.classes] or [""]
        shares = {
            name + suffix: own
            for name, effects in tables.shares(values)
            for suffix, own in zip(suffixes, effects.T, strict=True)
        }
        if by_row["offset"] is not None:
            shares["(offset)"] = np.broadcast_to(by_row["offset"], len(values))
        return make_frame(shares, library_of(X))

    def lookups(self) -> LookUps:
        """The model as a table for each term, as `Analysis.terms` lists them."""
        return LookUps.of(self.steps[0][1], last_step(self))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **by_row: Any) -> float:
        """The last step's score."""
        values, by_row = self._read(X, by_row, with_strata=True)
        matrix = transform(earlier_steps(self), values)
        return float(last_step(self).score(matrix, y, sample_weight, **by_row))

    def _apply(
        self,
        call: Callable[..., Any],
        X: Any,
        by_row: dict[str, Any],
        *more: Any,
        with_strata: bool = False,
    ) -> Any:
        values, by_row = self._read(X, by_row, with_strata)
        steps = earlier_steps(self)
        n_parts = 1 + steps[0].layout().count_entries(values) // _MOST_ENTRIES
        if n_parts == 1:
            return call(transform(steps, values), *more, **by_row)
        results = []
        for bounds in pairwise(np.unique(np.linspace(0, len(values), n_parts + 1, dtype=int))):
            rows = slice(*bounds)
            own = {k: np.asarray(v)[rows] if np.ndim(v) else v for k, v in by_row.items()}
            results.append(call(transform(steps, values[rows]), *more, **own))
        return np.concatenate(results)

    def _read(
        self, X: Any, given: dict[str, Any], with_strata: bool
    ) -> tuple[Values, dict[str, Any]]:
        if isinstance(X, Values):
            return X, given
        schema = self.schema
        frame = Frame.of_new_rows(X)
        if not len(frame):
            raise ValueError("X has no rows")
        reader = Reader.of_frame(schema.missing)
        values = reader.values(matched(frame, schema.features), schema.features)
        by_row = self._by_row(frame, reader, given, with_strata)
        reader.warn()
        return values, given | by_row

    def _by_row(
        self, frame: Frame, reader: Reader, given: dict[str, Any], with_strata: bool
    ) -> dict[str, Any]:
        """Return the `offset` and the `strata` that the frame holds, unless they are given."""
        roles = [*SHIFTS] if given.get("offset") is None else []
        if with_strata and given.get("strata") is None:
            roles.append("strata")
        columns = [column for column in self.other_columns if column.role in roles]
        found = read_special(matched(frame, columns), columns, reader)
        return {"offset" if name == "offsets" else name: values for name, values in found.items()}
