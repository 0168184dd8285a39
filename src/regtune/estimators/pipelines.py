"""Pipelines that end in an estimator: their earlier steps are fitted once on each training set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from regtune.common.arrays import Floats
from regtune.common.notices import silenced
from regtune.data.inputs import check_features, take_rows
from regtune.data.rows import Data, Rows
from regtune.estimators.columns import Columns
from regtune.selection.splits import Fold, Split

#: Of X's largest entry: what two fits of the same steps may differ by.
_ROUNDING = 1e-6


def last_step(estimator: Any) -> Any:
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def earlier_steps(estimator: Any) -> list[Any]:
    return _all_steps(estimator)[:-1]


def _all_steps(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [] if estimator is None or isinstance(estimator, str) else [estimator]
    return [inner for _, step in estimator.steps for inner in _all_steps(step)]


def ending_in(estimator: Any, final: Any) -> Any:
    """The same pipeline, sharing its earlier steps, with another last step."""
    if not isinstance(estimator, Pipeline):
        return final
    *steps, (name, last) = estimator.steps
    return type(estimator)(
        **estimator.get_params(deep=False) | {"steps": [*steps, (name, ending_in(last, final))]}
    )


def prefix_of_last_step(estimator: Any) -> str:
    """What a pipeline puts before the names of that step's parameters."""
    if not isinstance(estimator, Pipeline):
        return ""
    name, last = estimator.steps[-1]
    return f"{name}__{prefix_of_last_step(last)}"


def is_of_earlier_step(estimator: Any, parameter: Any) -> bool:
    """Whether a pipeline's `set_params` knows the name, and would leave its last step alone."""
    if not isinstance(estimator, Pipeline):
        return False
    name, last = estimator.steps[-1]
    step, _, rest = str(parameter).partition("__")
    if step == name:
        return is_of_earlier_step(last, rest)
    return step in estimator.named_steps


def is_sampler(step: Any) -> bool:
    """As in imbalanced-learn: such a step changes the training rows, and no others."""
    return hasattr(step, "fit_resample")


def transform(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = X if is_sampler(step) else step.transform(X)
    return X


@dataclass(eq=False)
class TransformedRows:
    """Folds whose columns come from the steps, fitted on the training rows alone."""

    steps: list[Any]
    X: Any
    labels: Any  # y as the steps expect it.
    rows: Data  # y and the weights, beside an X without columns.

    def fold(self, split: Split) -> Fold:
        steps = [clone(step) for step in self.steps]
        held_out = self.rows.sample(split.test)
        train, columns = self.fit(steps, self.rows.sample(split.train))
        with silenced():  # A level that only the held-out rows have is no news.
            X = transform(steps, take_rows(self.X, held_out.rows))
        test = replace(_part(held_out), X=check_features(X)).sample()
        return Fold(
            train, test, columns.names, columns.sources, X if hasattr(X, "columns") else None
        )

    def fit(self, steps: list[Any], train: Rows, final: Any = None) -> tuple[Rows, Columns]:
        """Fit the steps in place, and return their output. `final` learns its columns."""
        X = take_rows(self.X, train.rows)
        y = self.labels[train.rows]
        data = _part(train)
        names = _frame_names(X)
        sources = None if names is None else dict(zip(names, names, strict=True))
        for step in steps:
            if is_sampler(step):
                X, y, data = self._resample(step, X, y, data)
                continue
            X = _fit_transform(step, X, y, data.weight)
            before = names
            names = _frame_names(X) if hasattr(X, "columns") else _names_out(step, before)
            sources = _follow(step, names, sources)
        X = check_features(X, final, reset=True)
        origins = None if sources is None else list(map(sources.get, names))
        return replace(data, X=X).sample(), Columns(X.shape[1], names, origins)

    def depends_on_y(self, X: Any) -> bool:
        """Whether the steps, which gave X, give something else once y is shuffled."""
        shuffled = replace(self, labels=np.random.default_rng(0).permutation(self.labels))
        other = shuffled.fit([clone(step) for step in self.steps], self.rows.sample())[0].data.X
        return other.shape != X.shape or abs(other - X).max() > _ROUNDING * abs(X).max()

    def _resample(self, step: Any, X: Any, y: Any, data: Data) -> tuple[Any, Any, Data]:
        if not data.n_classes or data.offset is not None or (data.weight != 1).any():
            raise ValueError(
                f"A sampler such as {type(step).__name__} is supported only for classes, without "
                "sample_weight or offset, which it cannot give to the rows that it makes."
            )
        X, y = step.fit_resample(X, y)
        known, first = np.unique(self.labels, return_index=True)
        codes = self.rows.y[first][np.searchsorted(known, y)]
        return X, y, replace(data, y=codes, weight=np.ones(len(y)))


def _part(rows: Rows) -> Data:
    """Those rows as data of their own, still without columns."""
    data = rows.data
    kept = rows.rows
    offset = None if data.offset is None else data.offset[kept]
    return replace(data, X=data.X[kept], y=data.y[kept], weight=rows.weight, offset=offset)


def _fit_transform(step: Any, X: Any, y: Any, weight: Floats) -> Any:
    options = {"sample_weight": weight} if (weight != 1).any() and _takes_weights(step) else {}
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **options)
    return step.fit(X, y, **options).transform(X)


def _takes_weights(step: Any) -> bool:
    """With metadata routing on, a step may ask for them on behalf of its parts, or decline."""
    if not get_config()["enable_metadata_routing"]:
        return bool(has_fit_parameter(step, "sample_weight"))
    routing = get_routing_for_object(step)
    if hasattr(routing, "fit"):  # It has no parts. Unless it says otherwise, it takes them.
        return routing.fit.requests.get("sample_weight", False) in (True, None)
    return any(routing.consumes(method, ["sample_weight"]) for method in ("fit", "fit_transform"))


def _frame_names(X: Any) -> Any:
    if not hasattr(X, "columns"):
        return None
    return np.array([str(name) for name in X.columns], dtype=object)


def _names_out(step: Any, names: Any) -> Any:
    """What a fitted step calls its output's columns, or None if it cannot say."""
    try:
        return np.asarray(step.get_feature_names_out(names), dtype=object)
    except (AttributeError, ValueError):  # It has no names, or one of its parts has none.
        return None


def _follow(step: Any, names: Any, sources: dict[str, Any] | None) -> dict[str, Any] | None:
    """From the table's column behind each input of a step, the one behind each of its outputs."""
    if names is None or sources is None:
        return None
    return dict(zip(names, map(sources.get, _inputs_behind(step, [*sources], names)), strict=True))


def _inputs_behind(step: Any, inputs: list[str], outputs: Any) -> list[Any]:
    """For each output, the name of the one input that it is made from, if there is such a one."""
    from sklearn.compose import ColumnTransformer  # It loads all of scikit-learn's linear models.

    if hasattr(step, "get_feature_sources"):
        return list(step.get_feature_sources())
    if isinstance(step, OneHotEncoder):
        longest_first = sorted(inputs, key=len, reverse=True)
        return [next((i for i in longest_first if o.startswith(f"{i}_")), None) for o in outputs]
    if not isinstance(step, ColumnTransformer):
        return inputs * len(outputs) if len(inputs) == 1 else list(outputs)
    behind: list[Any] = [None] * len(outputs)
    for label, part, chosen in step.transformers_:
        where = step.output_indices_[label]
        names: Any = [chosen] if isinstance(chosen, str) else getattr(part, "feature_names_in_", [])
        sources: Any = dict(zip(names, names, strict=True))
        for inner in _all_steps(part) if where.stop > where.start else ():
            names = _names_out(inner, names)
            sources = _follow(inner, names, sources)
        if sources and len(sources) == len(behind[where]):
            behind[where] = sources.values()
    return behind
