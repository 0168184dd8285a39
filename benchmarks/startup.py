"""How long a new process takes to import a library and run a small `LassoCV`."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.markdown import number, table
from benchmarks.options import count
from benchmarks.race import ONE_THREAD

TARGETS = {"warm": 1.6, "cold": 8}
SCRIPT = """
from {module} import LassoCV
from sklearn.datasets import load_diabetes
LassoCV().fit(*load_diabetes(return_X_y=True))
"""


def seconds_to_run(module: str, cache: str) -> float:
    environment = os.environ | ONE_THREAD | {"NUMBA_CACHE_DIR": cache}
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", SCRIPT.format(module=module)], env=environment, check=True
    )
    return time.perf_counter() - start


def one_round() -> dict[str, float]:
    """The first run of regtune fills an empty cache of compiled code, and the second reads it."""
    with tempfile.TemporaryDirectory() as cache:
        return {
            "cold": seconds_to_run("regtune", cache),
            "warm": seconds_to_run("regtune", cache),
            "scikit-learn": seconds_to_run("sklearn.linear_model", cache),
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.startup", description=__doc__)
    parser.add_argument("--repeats", type=count, default=3, metavar="N")
    rounds = [one_round() for _ in range(parser.parse_args().repeats)]
    median = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    peer = median["scikit-learn"]
    rows = []
    for cache, target in TARGETS.items():
        ratio = median[cache] / peer
        cells = [number(median[cache]), number(peer), number(ratio, "×"), f"{target:g}×"]
        rows.append([cache, *cells, "yes" if ratio <= target else "no"])
    print(
        table(["Cache", "regtune, s", "scikit-learn, s", "Times as long", "At most", "Met"], rows)
    )


if __name__ == "__main__":
    main()
