"""The test loss of `regtune.fit` with no options, beside gradient boosting and the EBM."""

import os
from collections.abc import Callable
from importlib.metadata import version
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from sklearn import ensemble
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

import regtune
from benchmarks import peers
from benchmarks.contenders.regtune import clocked
from benchmarks.everyday import r_frame
from benchmarks.markdown import megabytes, number
from benchmarks.memory import PeakMeter, release_freed_memory
from benchmarks.options import Options
from benchmarks.results import Row

_TEST_SHARE = 0.3
#: The EBM's default is 14, which takes seven times as long.
_BAGS = 2


class Table(NamedTuple):
    source: str
    target: str
    dropped: tuple[str, ...] = ()
    n_rows: int | None = None


#: The search for terms was developed on these.
TUNED_ON = {
    "concrete": Table("modeldata/concrete", "compressive_strength"),
    "wage": Table("ISLR/Wage", "wage", ("logwage", "region")),
    "mlc-churn": Table("modeldata/mlc_churn", "churn"),
    "credit": Table("modeldata/credit_data", "Status"),
    "deliveries": Table("modeldata/deliveries", "time_to_delivery"),
    "diamonds": Table("ggplot2/diamonds", "price", n_rows=20_000),
    "hotel-rates": Table("modeldata/hotel_rates", "avg_price_per_room", ("arrival_date",)),
    "ames": Table("modeldata/ames", "Sale_Price"),
}
FURTHER = {
    "sacramento": Table("modeldata/Sacramento", "price"),
    "wa-churn": Table("modeldata/wa_churn", "churn"),
    "hpc-jobs": Table("modeldata/hpc_data", "class"),
    "cps-wages": Table("AER/CPS1988", "wage"),
    "car-prices": Table("modeldata/car_prices", "Price"),
    "spam": Table("DAAG/spam7", "yesno"),
    "cells": Table("modeldata/cells", "class", ("case",)),
    "saratoga": Table("mosaicData/SaratogaHouses", "price"),
}
MILLION_ROWS = ("numbers", "classes")


class Run(NamedTuple):
    loss: float
    seconds: float


def measure(name: str, options: Options) -> Row:
    source, target, dropped, n_rows = (TUNED_ON | FURTHER)[name]
    table = r_frame(peers.packaged_data(), source).drop(columns=list(dropped))
    if n_rows or options.size < 1:
        table = table.sample(round((n_rows or len(table)) * options.size), random_state=0)
    train, test = train_test_split(table, test_size=_TEST_SHARE, random_state=options.seed)
    has_classes = not pd.api.types.is_numeric_dtype(table[target])
    words = table.drop(columns=target).select_dtypes(exclude="number")
    # The peers need the same categories in both parts.
    X = table.drop(columns=target).astype(dict.fromkeys(words, "category"))

    def run(fit: Callable[[], Any], rows: pd.DataFrame) -> Run:
        model, seconds = clocked(fit)
        if has_classes:
            return Run(log_loss(test[target], model.predict_proba(rows)), seconds)
        return Run(mean_squared_error(test[target], model.predict(rows)), seconds)

    def run_peer(module: Any, stem: str, **parameters: Any) -> Run:
        peer = getattr(module, stem + ("Classifier" if has_classes else "Regressor"))
        model = peer(random_state=0, **parameters)
        return run(lambda: model.fit(X.loc[train.index], train[target]), X.loc[test.index])

    analyses = []

    def fit(**more: Any) -> Any:
        analyses.append(regtune.fit(train, target, jobs=1, progress=False, **more))
        return analyses[-1].model

    lines = run(lambda: fit(terms="linear"), test)
    own = run(fit, test)
    boosting = run_peer(ensemble, "HistGradientBoosting", early_stopping=True, max_iter=500)
    ebm = run_peer(peers.interpret(), "ExplainableBoosting", outer_bags=_BAGS, n_jobs=1)

    found = analyses[-1].to_dict()
    details = {
        "Lines": lines.loss / boosting.loss,
        "regtune": own.loss / boosting.loss,
        "EBM": ebm.loss / boosting.loss,
        "Time / boosting's": own.seconds / boosting.seconds,
    }
    cells = {
        "Shape": f"{len(train):,} × {X.shape[1]}",
        "Curves, pairs": f"{len(found['curves'])}, {len(found['pairs'])}",
        **{key: f"{details[key]:.2f}" for key in ("Lines", "regtune", "EBM")},
        "Boosting, s": number(boosting.seconds),
        "regtune, s": number(own.seconds),
        "EBM, s": number(ebm.seconds),
    }
    gap = max(found["gap"], analyses[-1].tuning.max_gap)
    versions = {"interpret": version("interpret-core"), "scikit-learn": version("scikit-learn")}
    return Row(cells, details["regtune"], details, versions, failed=not gap <= 1e-6)


def means(rows: dict[str, Row]) -> str:
    details: list[Any] = [row.details for row in rows.values() if row.details]
    if not details:
        return ""
    mean = {key: geometric_mean(each[key] for each in details) for key in details[0]}
    worst = max(each["regtune"] / each["Lines"] for each in details)
    time = "Time / boosting's"
    return (
        f"In the geometric mean of {len(details)}, regtune has {mean['regtune']:.2f} of boosting's "
        f"loss, its straight lines {mean['Lines']:.2f} and the EBM {mean['EBM']:.2f}. It takes "
        f"{mean[time]:.1f} times boosting's time, and {max(each[time] for each in details):.0f} "
        f"times at worst. Its loss is at most {worst:.3f} of that of its straight lines."
    )


def measure_million_rows(name: str, options: Options) -> Row:
    """Each of 20 columns has a curve, and there are 20 pairs."""
    random = np.random.default_rng(options.seed)
    X = random.normal(size=(round(10**6 * options.size), 20))
    f = sum(np.sin((1 + j % 3) * X[:, j]) / 2 + X[:, j] * abs(X[:, j - 3]) / 4 for j in range(20))
    y = f + random.logistic(size=len(f))
    table = pl.DataFrame(X).with_columns(y=y > 0 if name == "classes" else y)

    def metered(**more: Any) -> float | None:
        release_freed_memory()
        meter = PeakMeter(os.getpid())
        regtune.fit(table, "y", progress=False, **more)
        return meter.megabytes()

    cells = {"Table, MB": megabytes(table.estimated_size() / 1e6)}
    for label, more in {"Lines": {"terms": "linear"}, "Default": {}}.items():
        peak, seconds = clocked(lambda more=more: metered(**more))
        cells |= {f"{label}, s": number(seconds), f"{label}, peak MB": megabytes(peak)}
    return Row(cells)
