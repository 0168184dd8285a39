"""What ``fit`` and ``study`` start from: the rows, and the model that suits them."""

from dataclasses import replace

import numpy as np

from regtune.cli.models import Recipe, choose_model
from regtune.cli.options import ColumnOptions, CommonOptions, FileOptions, ModelOptions
from regtune.cli.reading import read_training_data
from regtune.cli.scoring import positive_class_scorer
from regtune.tables import Dataset
from regtune.tables.limits import MAX_CLASSES
from regtune.tables.wording import quoted


def prepare_task(
    source: str,
    file: FileOptions,
    columns: ColumnOptions,
    model: ModelOptions,
    common: CommonOptions,
    notes: list[str],
) -> tuple[Dataset, Recipe]:
    data = read_training_data(source, file, columns, notes)
    recipe = choose_model(
        model,
        data.y,
        data.target.name,
        is_table=bool(data.columns),
        scoring=common.scoring,
        notes=notes,
    )
    if recipe.has_classes:
        if columns.log_target:
            raise ValueError("--log-target applies to a number, and the target is read as classes")
        _check_classes(data)
    data = with_fitted_target(data, recipe, columns.log_target)
    classes = sorted(set(data.y.tolist())) if recipe.has_classes else []
    return data, replace(recipe, scorer=positive_class_scorer(recipe.scoring, classes, notes))


def with_fitted_target(data: Dataset, recipe: Recipe, log_target: bool) -> Dataset:
    """Put the target in the form that the estimator is fitted to."""
    y = data.y
    if recipe.has_classes:
        return replace(data, y=_as_classes(y))
    if log_target and y.min() <= 0:
        raise ValueError(
            f"--log-target needs positive values, but {quoted(data.target.name)} holds {y.min():g}"
        )
    return replace(data, y=np.log(y)) if log_target else data


def _as_classes(y: np.ndarray) -> np.ndarray:
    """Whole numbers stay numbers. Others become text, as scikit-learn's scores require."""
    if y.dtype.kind != "f":
        return y
    values, positions = np.unique(y, return_inverse=True)
    if (values == values.round()).all() and np.abs(values).max() <= 2**53:
        return y.astype(np.int64)
    return np.array([repr(v).removesuffix(".0") for v in values.tolist()], object)[positions]


def _check_classes(data: Dataset) -> None:
    n_classes, n_rows = len(set(data.y.tolist())), len(data.y)
    if n_classes > MAX_CLASSES:
        problem = f"the limit is {MAX_CLASSES:,} classes"
    elif n_classes > max(n_rows / 2, 2):
        problem = f"{n_rows:,} rows are too few for that many classes"
    else:
        return
    fix = "use --model lasso" if data.y.dtype.kind == "f" else "name another with --target"
    raise ValueError(
        f"the target {quoted(data.target.name)} has {n_classes:,} different values, and "
        f"{problem}; {fix}"
    )
