"""What `stop_early` saves, and how often it changes the choice.

Ten shuffled folds on the default grid, with standardized columns, for several shuffles of each set.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.markdown import table
from benchmarks.options import count
from benchmarks.scaling_c import real_datasets
from regtune import GridEdgeWarning, Lasso, LogisticRegression, tune

MOST_ROWS = 3000
MODELS = {
    "Lasso": Lasso(standardize=True),
    "Logistic, L1": LogisticRegression(l1_ratio=1, standardize=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stop_early", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--shuffles", type=count, default=3, metavar="N")
    options, rows = parser.parse_args(), []
    for name, model in MODELS.items():
        for data, X, y in real_datasets(options.data, hasattr(model, "C")):
            X, y = X[:MOST_ROWS], y[:MOST_ROWS]
            tune(model, X, y, grid=3)  # Loads the compiled code.
            seconds, chosen = np.zeros((2, options.shuffles, 2))
            for seed, stops in np.ndindex(chosen.shape):
                start = time.process_time()
                tuning = tune(model, X, y, cv=10, random_state=seed, stop_early=bool(stops))
                seconds[seed, stops], chosen[seed, stops] = (
                    time.process_time() - start,
                    tuning.chosen,
                )
            whole, short = seconds.mean(axis=0)
            changed = f"{np.count_nonzero(chosen[:, 0] != chosen[:, 1])} of {len(chosen)}"
            shape = f"{X.shape[0]:,} × {X.shape[1]}"
            rows.append(
                [name, f"{data}, {shape}", f"{whole:.3f}", f"{whole / short:.1f}×", changed]
            )
    print(table(["Model", "Data", "Whole path, s", "Speed-up", "Choice changed"], rows))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=GridEdgeWarning):
        main()
