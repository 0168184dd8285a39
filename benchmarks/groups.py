"""The groups of benchmarks. Each makes one table."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from benchmarks import (
    accuracy,
    against_peers,
    default_growth,
    growth,
    startup,
    stop_early,
    tables,
    threads,
    workloads,
)
from benchmarks.options import Options
from benchmarks.results import Row


class Group(NamedTuple):
    jobs: Collection[str]
    measure: Callable[[str, Options], Row]
    summary: Callable[[dict[str, Row]], str] | None = None  # stands for the table in the manual
    means: Callable[[dict[str, Row]], str] | None = None  # a line under the table


GROUPS = {
    "defaults": Group(
        workloads.GROUPS["defaults"], against_peers.default_call, means=against_peers.default_means
    ),
    "more-defaults": Group(workloads.GROUPS["more-defaults"], against_peers.default_call),
    "accuracy": Group(accuracy.TUNED_ON, accuracy.measure, means=accuracy.means),
    "more-accuracy": Group(accuracy.FURTHER, accuracy.measure, means=accuracy.means),
    "million-rows": Group(accuracy.MILLION_ROWS, accuracy.measure_million_rows),
    "everyday": Group(
        workloads.GROUPS["everyday"], against_peers.everyday, means=against_peers.glmnet_means
    ),
    "further": Group(
        workloads.GROUPS["further"], against_peers.everyday, means=against_peers.glmnet_means
    ),
    "large": Group(workloads.GROUPS["large"], against_peers.fastest_peer),
    "families": Group(workloads.GROUPS["families"], against_peers.fastest_peer),
    "start-up": Group(startup.CALLS, startup.measure),
    "growth": Group(growth.CASES, growth.measure),
    "default-growth": Group(default_growth.CASES, default_growth.measure),
    "tables": Group(tables.TABLES, tables.measure),
    "threads": Group(threads.NAMES, threads.measure, threads.summary),
    "stop-early": Group(stop_early.NAMES, stop_early.measure, stop_early.summary),
}
