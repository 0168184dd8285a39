"""How a default call's time and peak memory grow at ten times the rows, and the classes."""

import os
import pickle
from collections.abc import Callable
from typing import NamedTuple

import regtune
from benchmarks import datasets
from benchmarks.contenders.regtune import clocked
from benchmarks.datasets import Data
from benchmarks.growth import bytes_of
from benchmarks.markdown import megabytes, number
from benchmarks.memory import PeakMeter, release_freed_memory
from benchmarks.options import Options
from benchmarks.results import Row


class Case(NamedTuple):
    twin: str
    data: Callable[[int, int, int], Data]  # of the numbers of rows and classes, and a seed
    n_rows: int
    n_classes: int


CASES = {
    "embeddings": Case("LogisticRegressionCV", datasets.embeddings, 3_000, 5),
    "topics-svm": Case("LinearSVCCV", datasets.topics, 3_750, 5),
    "topics-ridge": Case("RidgeClassifierCV", datasets.topics, 3_750, 5),
}


def cost(twin: str, data: Data) -> tuple[float, str]:
    """One run's seconds, and the megabytes of X, of the result, and of the peak beyond both."""
    model = getattr(regtune, twin)()

    def metered() -> float | None:
        meter = PeakMeter(os.getpid())
        model.fit(*data)
        return meter.megabytes()

    release_freed_memory()
    peak, seconds = clocked(metered)
    result = len(pickle.dumps(model)) / 1e6
    sizes = bytes_of(data[0]) / 1e6, result, peak and max(peak - result, 0)
    return seconds, " / ".join(map(megabytes, sizes))


def measure(name: str, options: Options) -> Row:
    twin, data, n, k = CASES[name]
    n = max(round(n * options.size), 500)
    cost(twin, data(n, k, options.seed))  # loads the compiled code
    seconds, memory = cost(twin, data(n, k, options.seed))
    cells = {"Rows, classes": f"{n:,}, {k}", "Seconds": number(seconds), "MB": memory}
    for side, shape in {"rows": (10 * n, k), "classes": (n, 10 * k)}.items():
        longer, memory = cost(twin, data(*shape, options.seed))
        cells |= {f"Time, 10× {side}": f"{longer / seconds:.1f}×", f"MB, 10× {side}": memory}
    return Row(cells)
