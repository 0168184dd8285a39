"""Tune a lasso and a logistic model on Parquet files far larger than the workers' memory.

    python -m benchmarks.large_data [--rows N] [--folder DIR]

It runs on a tenth of the rows and then on all of them. Files already in the folder are reused.
"""

import argparse
import itertools
import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from dask.distributed import Client

import regtune
from benchmarks import markdown
from benchmarks.memory import PeakMeter
from regtune.distributed.connection import local_cluster

FEATURES = [f"x{j}" for j in range(50)]
TRUTH = np.append(np.linspace(-0.5, 0.5, 10), np.zeros(40))
HEADER = (
    *("Model", "Rows", "Parquet", "× memory limit", "Values", "Passes", "Time", "Per pass"),
    *("Worker peak", "Client peak", "Worst gap", "Largest error"),
)


def write_files(folder: Path, n_rows: int, rows_per_file: int) -> list[Path]:
    """Correlated columns, a numeric target, and a logistic one with the same coefficients."""
    paths = []
    for number in range(n_rows // rows_per_file):
        paths.append(path := folder / f"{rows_per_file}-rows-{number:05}.parquet")
        if path.exists():
            continue
        rng = np.random.default_rng(number)
        X = (rng.normal(size=(len(FEATURES), rows_per_file)) + rng.normal(0, 0.5, rows_per_file)).T
        table = pd.DataFrame(X, columns=FEATURES).assign(
            amount=X @ TRUTH + rng.normal(size=len(X)), label=rng.logistic(size=len(X)) < X @ TRUTH
        )
        table.to_parquet(path.with_suffix(".partial"), use_dictionary=False)
        path.with_suffix(".partial").rename(path)
    return paths


@contextmanager
def logged_passes() -> Iterator[list[logging.LogRecord]]:
    records: list[logging.LogRecord] = []
    logger, handler = logging.getLogger("regtune.distributed"), logging.Handler()
    handler.emit = records.append  # type: ignore[method-assign, assignment]
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield records
    finally:
        logger.removeHandler(handler)


@contextmanager
def peak_memory(pids: list[int]) -> Iterator[list[float | None]]:
    """Each process's highest resident memory during the block, in megabytes."""
    starts = [(psutil.Process(pid).memory_info().rss / 1e6, PeakMeter(pid)) for pid in pids]
    peaks: list[float | None] = []
    yield peaks
    for start, meter in starts:
        rise = meter.megabytes()
        peaks.append(None if rise is None else start + rise)


def tune_files(
    paths: list[Path], estimator: Any, target: str, grid: int, cv: int
) -> regtune.Tuning:
    table = dd.read_parquet(paths, columns=[*FEATURES, target])
    return regtune.tune(estimator, table[FEATURES], table[target], grid=grid, cv=cv, random_state=0)


def measure(client: Client, paths: list[Path], limit: float, *job: Any) -> list[str]:
    workers = list(client.run(os.getpid).values())
    with logged_passes() as passes, peak_memory([os.getpid(), *workers]) as peaks:
        start = time.perf_counter()
        tuning = tune_files(paths, *job)
        seconds = time.perf_counter() - start
    if sorted(client.run(os.getpid).values()) != sorted(workers):
        raise RuntimeError("a worker was restarted, so its peak is unknown; raise --memory")
    size = sum(path.stat().st_size for path in paths)
    return [
        type(tuning.estimator).__name__,
        f"{len(dd.read_parquet(paths)):,}",
        markdown.number(size / 1e9, " GB"),
        f"{size / limit:.1f}",
        str(len(tuning.grid)),
        str(len(passes)),
        markdown.number(seconds, " s"),
        markdown.number(seconds / len(passes), " s"),
        markdown.megabytes(None if None in peaks else max(filter(None, peaks[1:]))) + " MB",
        markdown.megabytes(peaks[0]) + " MB",
        f"{tuning.max_gap:.0e}",
        f"{np.abs(tuning.estimator.coef_ - TRUTH).max():.4f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=14_000_000)
    parser.add_argument("--rows-per-file", type=int, default=50_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", type=int, default=700, help="each worker's limit, in MB")
    parser.add_argument("--values", type=int, default=5, help="of C; the lasso has 100")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where to keep the files")
    options = parser.parse_args()
    if options.rows < 10 * options.rows_per_file:
        parser.error("--rows must fill at least ten files")

    jobs = [
        (regtune.Lasso(), "amount", 100),
        (regtune.LogisticRegression(), "label", options.values),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        paths = write_files(folder, options.rows, options.rows_per_file)
        limit, rows = options.memory * 10**6, []
        with local_cluster(options.workers, limit) as cluster, Client(cluster) as client:
            for estimator, target, _ in jobs:  # Imports and compilation are not the subject.
                tune_files(paths[: 2 * options.workers], estimator, target, 1, 2)
            for job, some in itertools.product(jobs, (paths[: len(paths) // 10], paths)):
                rows.append(measure(client, some, limit * options.workers, *job, options.folds))
                print(*rows[-1], sep="; ", file=sys.stderr)
    print(markdown.table(HEADER, rows))


if __name__ == "__main__":
    main()
