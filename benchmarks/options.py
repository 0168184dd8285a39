"""The command-line options that choose workloads, and their data."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.job import Job
from benchmarks.workloads import WORKLOADS, Source


def workload_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    add = parser.add_argument
    add("workloads", nargs="*", type=_workload, metavar="WORKLOAD", help=", ".join(WORKLOADS))
    add("--data", type=Path, metavar="DIR", help="holds libsvm/a9a and text/rt-polarity.{neg,pos}")
    add("--repeats", type=count, default=3, metavar="N", help="the most runs of each (default 3)")
    add("--seed", type=int, default=0, metavar="N", help="draw other data, and other folds")
    add("--size", type=float, default=1.0, metavar="SHARE", help="shrink the data, as a check")
    return parser


def chosen_jobs(options: argparse.Namespace) -> Iterator[tuple[str, list[Job]]]:
    """Build the chosen workloads one at a time, passing over those whose data are absent."""
    source = Source(options.data, options.seed, options.size)
    for name in options.workloads or WORKLOADS:
        try:
            jobs = WORKLOADS[name].jobs(source)
        except FileNotFoundError as reason:
            print(f"Skipping {name}: {reason}", file=sys.stderr)
        else:
            yield name, jobs


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _workload(name: str) -> str:
    if name not in WORKLOADS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(WORKLOADS)}")
    return name
