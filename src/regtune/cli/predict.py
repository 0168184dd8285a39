"""``regtune predict``."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from regtune.cli.terminal import printing_notes
from regtune.common.levels import spell
from regtune.common.wording import quoted
from regtune.files.cells import as_copied
from regtune.persistence import load
from regtune.persistence.files import atomic_write
from regtune.tables import Column, TableModel
from regtune.tables.columns import TARGET
from regtune.tables.newdata import Batch, open_new_rows
from regtune.workflow.options import Options
from regtune.workflow.outputs import check_outputs, predictions_kind, refuse_foreign
from regtune.workflow.plan import read_options
from regtune.workflow.spreadsheet import as_csv, csv_header


def run_predict(
    model_file: Path,
    source: str,
    file: Options,
    out: Path | None,
    proba: bool,
    keep: Sequence[str],
    name: str,
    threshold: float | None,
    explain: bool,
) -> None:
    check_outputs({"--out": out}, [source, model_file])
    model = load(model_file)
    if proba and not hasattr(model, "predict_proba"):
        raise ValueError("--proba needs a logistic model; this one gives no probabilities")
    if threshold is not None:
        _check_threshold(model, threshold)
    if explain and not isinstance(model, TableModel):
        raise ValueError("--explain needs a model that regtune fit made of a table")

    with (
        printing_notes() as notes,
        open_new_rows(source, read_options(file), model) as rows,
        nullcontext(sys.stdout.buffer) if out is None else atomic_write(out) as output,
    ):
        kept = rows.index.find_all(keep, "--keep")
        for position, batch in enumerate(rows.batches(kept)):
            predictions = _predictions(model, batch, name, proba, threshold)
            if explain:
                shares = model.explain(batch.X, offset=batch.offsets)
                predictions += [each.alias(f"effect_{each.name}") for each in shares]
            _refuse_overflow(predictions, batch.frame.lines)
            columns = [as_copied(batch.frame.stored(column)) for column in kept] + predictions
            if position == 0:
                header = csv_header(_distinct_names(columns))
                if not file.force:
                    refuse_foreign("--out", out, predictions_kind(header))
                output.write(header)
            output.write(as_csv(columns))
        output.flush()
        notes += rows.notes()


def _check_threshold(model: Any, threshold: float) -> None:
    if not hasattr(model, "predict_proba") or len(model.classes_) != 2:
        raise ValueError("--threshold needs a logistic model of two classes")
    if not 0 <= threshold <= 1:
        raise ValueError(f"--threshold is a probability from 0 to 1, not {threshold:g}")


@np.errstate(over="ignore", invalid="ignore")
def _predictions(
    model: Any, batch: Batch, name: str, proba: bool, threshold: float | None
) -> list[pl.Series]:
    offset = {} if batch.offsets is None else {"offset": batch.offsets}
    if proba or threshold is not None:
        probabilities = model.predict_proba(batch.X, **offset)
    if threshold is None:
        predicted = np.asarray(model.predict(batch.X, **offset))
    else:
        predicted = model.classes_[(probabilities[:, 1] >= threshold).astype(int)]
    names = _class_names(model)
    if names:
        predicted = np.array([names[label] for label in predicted.tolist()], dtype=object)
    if predicted.ndim == 1:
        columns = [pl.Series(name, predicted.tolist() if predicted.dtype == object else predicted)]
    else:
        columns = [pl.Series(f"{name}_{k}", target) for k, target in enumerate(predicted.T, 1)]
    if proba:
        per_class = zip(names.values() or model.classes_, probabilities.T, strict=True)
        columns += [pl.Series(f"probability_{label}", values) for label, values in per_class]
    return columns


def _class_names(model: Any) -> dict[Any, str]:
    """The model of a table writes each class as its training file did."""
    if not (isinstance(model, TableModel) and hasattr(model, "classes_")):
        return {}
    target = model.schema.with_role(TARGET) or Column("", "category")
    found = {label: target.find_level(label) for label in model.classes_.tolist()}
    return {label: spell(label) if k is None else target.levels[k] for label, k in found.items()}


def _refuse_overflow(predictions: Sequence[pl.Series], lines: np.ndarray) -> None:
    for values in predictions:
        if values.dtype.is_float() and not (finite := values.is_finite()).all():
            raise ValueError(
                f"line {lines[finite.arg_min()]}: the prediction is too large for a number; "
                "check that row's values"
            )


def _distinct_names(columns: Sequence[pl.Series]) -> list[str]:
    names = [column.name for column in columns]
    repeated, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"the output would have two columns called {quoted(repeated)}; change --name or --keep"
        )
    return names
