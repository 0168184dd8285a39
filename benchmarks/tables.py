"""`regtune.fit` on a real table with no options, which uses every core, against one thread."""

import os
import time
from collections.abc import Callable
from typing import Any

from threadpoolctl import threadpool_limits

import regtune
from benchmarks import peers
from benchmarks.contenders.regtune import clocked
from benchmarks.everyday import r_table
from benchmarks.markdown import number
from benchmarks.options import Options
from benchmarks.results import Row
from benchmarks.source import Source

#: The table and its target.
TABLES: dict[str, Callable[[Source], tuple[Any, str]]] = {
    "neighborhood": lambda s: (s.public_folder() / "tables/house_prices_train.csv", "Neighborhood"),
    "diamond-cuts": lambda _: (r_table(peers.packaged_data(), "ggplot2/diamonds"), "cut"),
    "leaf-species": lambda _: (
        r_table(peers.packaged_data(), "modeldata/leaf_id_flavia"),
        "species",
    ),
}


def measure(name: str, options: Options) -> Row:
    table, target = TABLES[name](Source(options.data))

    def seconds(jobs: int | None) -> float:
        with threadpool_limits(jobs or os.cpu_count()):
            return clocked(
                lambda: regtune.fit(table, target, jobs=jobs, progress=False), time.perf_counter
            )[1]

    every = seconds(None)  # first, so that loading code does not flatter the ratio
    one = seconds(1)
    cells = {"One thread, s": number(one), "By default, s": number(every)}
    return Row(cells | {"Times as fast": number(one / every, "×")}, one / every)
