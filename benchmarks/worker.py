"""The process in which a Python contender runs: `python -m benchmarks.worker MODULE NAME JOB...`.

It replies with its version once the jobs are loaded, and then, for each line it reads, with the
CPU seconds that one run of them took. At the end of its input it saves the answers in JOB/NAME.
Replies start with "@", since libraries print too.
"""

import sys
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.contenders import clocked
from benchmarks.job import Job
from benchmarks.memory import release_freed_memory


def serve(module: str, name: str, folders: list[Path]) -> None:
    contender = import_module(f"benchmarks.contenders.{module}")
    warnings.simplefilter("ignore")  # the gaps and the objectives tell who converged
    runs = [contender.prepare(Job.load(folder)) for folder in folders]
    clock = getattr(contender, "clocked", clocked)
    _reply(contender.VERSION)

    answers = []
    for _ in sys.stdin:
        answers, seconds = clock(lambda: [run() for run in runs])
        _reply(seconds)
    for answer, folder in zip(answers, folders, strict=True):
        answer.save(folder / name)


def _reply(message: object) -> None:
    release_freed_memory()
    print(f"\n@{message}", flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], [Path(folder) for folder in sys.argv[3:]])
