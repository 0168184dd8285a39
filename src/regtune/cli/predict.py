"""``regtune predict``."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from regtune.cli.terminal import printing_notes
from regtune.common.levels import spell
from regtune.common.wording import quoted
from regtune.estimators.pipelines import earlier_steps, last_step, transform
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


class Wanted(NamedTuple):
    """The columns that are asked for, beside the prediction and under its `name`."""

    name: str
    proba: bool
    threshold: float | None
    interval: float | None
    #: By their spelling, which names their columns.
    times: dict[str, float]
    explain: bool


def read_times(given: Sequence[str]) -> dict[str, float]:
    times = {}
    for text in (part.strip() for item in given for part in item.split(",")):
        try:
            times[text] = float(text)
        except ValueError:
            times[text] = np.nan
        if not 0 <= times[text] < np.inf:
            raise ValueError(f"--times takes times from 0 up, such as 365,730, not {quoted(text)}")
    return times


def run_predict(
    model_file: Path,
    source: str,
    file: Options,
    out: Path | None,
    keep: Sequence[str],
    wanted: Wanted,
) -> None:
    check_outputs({"--out": out}, [source, model_file])
    model = load(model_file)
    _check_wanted(model, wanted)

    with (
        printing_notes() as notes,
        open_new_rows(source, read_options(file), model, with_strata=bool(wanted.times)) as rows,
        nullcontext(sys.stdout.buffer) if out is None else atomic_write(out) as output,
    ):
        kept = rows.index.find_all(keep, "--keep")
        for position, batch in enumerate(rows.batches(kept)):
            predictions = _predictions(model, batch, wanted)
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
        notes += _beyond_follow_up(model, wanted.times)


def _check_wanted(model: Any, wanted: Wanted) -> None:
    has_probabilities = hasattr(model, "predict_proba")
    if wanted.proba and not has_probabilities:
        raise ValueError("--proba needs a logistic model; this one gives no probabilities")
    if wanted.threshold is not None:
        if not has_probabilities or len(model.classes_) != 2:
            raise ValueError("--threshold needs a logistic model of two classes")
        if not 0 <= wanted.threshold <= 1:
            raise ValueError(f"--threshold is a probability from 0 to 1, not {wanted.threshold:g}")
    if wanted.interval is not None and not 0 < wanted.interval < 1:
        raise ValueError(
            f"--interval is a probability between 0 and 1, such as 0.9, not {wanted.interval:g}"
        )
    if wanted.times and not hasattr(last_step(model), "predict_survival"):
        raise ValueError("--times needs a model of survival; this one gives no curves")
    if not isinstance(model, TableModel):
        if wanted.explain:
            raise ValueError("--explain needs a model that regtune fit made of a table")
        if wanted.interval is not None:
            raise ValueError("--interval needs a model that regtune fit made of a table")


def _beyond_follow_up(model: Any, times: dict[str, float]) -> Iterator[str]:
    if times and max(times.values()) > (last := last_step(model).event_times_.max()):
        yield f"The last event in training was at {last:g}, and the curves stay level after it."


@np.errstate(over="ignore", invalid="ignore")
def _predictions(model: Any, batch: Batch, wanted: Wanted) -> list[pl.Series]:
    name = wanted.name
    offset = {} if batch.offsets is None else {"offset": batch.offsets}
    if wanted.proba or wanted.threshold is not None:
        probabilities = model.predict_proba(batch.X, **offset)
    if wanted.threshold is None:
        predicted = np.asarray(model.predict(batch.X, **offset))
    else:
        predicted = model.classes_[(probabilities[:, 1] >= wanted.threshold).astype(int)]
    names = _class_names(model)
    if names:
        predicted = np.array([names[label] for label in predicted.tolist()], dtype=object)
    if predicted.ndim == 1:
        columns = [pl.Series(name, predicted.tolist() if predicted.dtype == object else predicted)]
    else:
        columns = _named(f"{name}_", range(1, predicted.shape[1] + 1), predicted)
    if wanted.proba:
        columns += _named("probability_", names.values() or model.classes_, probabilities)
    if wanted.interval is not None:
        ends = model.predict_interval(batch.X, wanted.interval, **offset)
        columns += _named(f"{name}_", ("lower", "upper"), ends)
    if wanted.times:
        columns += _named("survival_", wanted.times, _survival(model, batch, wanted.times))
    if wanted.explain:
        shares = model.explain(batch.X, offset=batch.offsets)
        columns += [each.alias(f"effect_{each.name}") for each in shares]
    return columns


def _named(prefix: str, labels: Iterable[Any], table: np.ndarray) -> list[pl.Series]:
    pairs = zip(labels, table.T, strict=True)
    return [pl.Series(f"{prefix}{label}", values) for label, values in pairs]


def _survival(model: Any, batch: Batch, times: dict[str, float]) -> np.ndarray:
    by_row = {"offset": batch.offsets, "strata": batch.strata}
    if isinstance(model, TableModel):
        return model.predict_survival(batch.X, [*times.values()], **by_row)
    matrix = transform(earlier_steps(model), batch.X)
    return last_step(model).predict_survival(matrix, [*times.values()], **by_row)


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
