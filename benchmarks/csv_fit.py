"""`regtune fit` on a large numeric CSV file, against pandas and scikit-learn's `LassoCV`.

Each run is a new process, timed from start to exit, with the same five shuffled folds and 100
strengths. Memory is the process's peak resident size. The default file is tall; for a wide one,
of 43 MB, pass `--rows 100 --columns 50000`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.markdown import megabytes, number, table
from benchmarks.options import count

# In a process of its own, because a child's peak memory starts from its parent's.
WRITER = """
import sys
import numpy as np, polars as pl

path, n_rows, n_columns = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
rng = np.random.default_rng(0)
coef = rng.standard_normal(n_columns) * (np.arange(n_columns) % 5 == 0)
units = 10 ** rng.uniform(-1, 2, n_columns)
with open(path, "wb") as file:
    for start in range(0, n_rows, 100_000):
        size = min(100_000, n_rows - start)
        X = rng.standard_normal((size, n_columns)) + 0.5 * rng.standard_normal((size, 1))
        y = pl.Series(X @ coef + 2 * rng.standard_normal(size))
        block = pl.DataFrame(X * units, [f"x{j}" for j in range(n_columns)], orient="row")
        block.with_columns(y=y).write_csv(file, include_header=start == 0, float_precision=5)
"""
PEER = """
import json, sys
import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1])
y = table.pop("y")
model = LassoCV(cv=KFold(5, shuffle=True, random_state=0))
model.fit(StandardScaler().fit_transform(table), y)
error = model.mse_path_.mean(axis=1).min()
print(json.dumps({"chosen": model.alpha_, "score": {"mean": -error}}))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    alpha: float
    squared_error: float


def run(arguments: Sequence[str], threads: int) -> Run:
    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")}
    environment = os.environ | limits | {"POLARS_MAX_THREADS": str(threads)}
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], env=environment, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        result = json.load(output)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(seconds, peak / 1e6, result["chosen"], -result["score"]["mean"])


def race(n_rows: int, n_columns: int, repeats: int, threads: int) -> list[Run]:
    """Return the median runs of regtune and of the peer, which take turns."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "data.csv"))
        commands = [
            ["-m", "regtune", "fit", path, "--target", "y", "--model", "lasso", "--json"],
            ["-c", PEER, path],
        ]
        # A small file comes first, so that the timed runs find their compiled code cached.
        for size, n_rounds in ((min(n_rows, 5_000), 1), (n_rows, repeats)):
            writer = [sys.executable, "-c", WRITER, path, str(size), str(n_columns)]
            subprocess.run(writer, check=True)
            rounds = [[run(command, threads) for command in commands] for _ in range(n_rounds)]
    by_contender = zip(*rounds, strict=True)
    return [Run(*map(statistics.median, zip(*runs, strict=True))) for runs in by_contender]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.csv_fit", description=__doc__)
    parser.add_argument("--rows", type=count, default=1_000_000, metavar="N")
    parser.add_argument("--columns", type=count, default=50, metavar="N")
    parser.add_argument("--repeats", type=count, default=3, metavar="N")
    parser.add_argument("--threads", type=count, default=1, metavar="N")
    options = parser.parse_args(arguments)
    ours, peer = race(options.rows, options.columns, options.repeats, options.threads)
    rows = [
        [name, number(seconds), megabytes(peak), f"{alpha:.4g}", f"{error:.6g}"]
        for name, (seconds, peak, alpha, error) in (
            ("`regtune fit`", ours),
            ("pandas, `StandardScaler`, `LassoCV`", peer),
        )
    ]
    ratios = [
        number(peer.seconds / ours.seconds, "×"),
        number(peer.megabytes / ours.megabytes, "×"),
    ]
    header = [f"{options.rows:,} × {options.columns:,}", "Seconds", "Peak MB", "alpha", "CV error"]
    print(table(header, [*rows, ["Peer / regtune", *ratios, "", ""]]))


if __name__ == "__main__":
    main()
