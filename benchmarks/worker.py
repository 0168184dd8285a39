"""The process in which a Python contender runs: `python -m benchmarks.worker MODULE NAME JOB...`.

It replies with its version once the jobs are loaded, and then, for each line it reads, with the
seconds that one run of them took. At the end of its input it saves the answers in JOB/NAME.
Replies start with "@", since libraries print too.
"""

import sys
import time
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.job import Job
from benchmarks.memory import release_freed_memory


def serve(module: str, name: str, folders: list[Path]) -> None:
    contender = import_module(f"benchmarks.contenders.{module}")
    warnings.simplefilter("ignore")  # the recomputed gaps tell who converged
    runs = [contender.prepare(Job.load(folder)) for folder in folders]
    if module == "regtune":
        # The peers come compiled. One untimed run compiles or loads regtune's kernels.
        for run in runs:
            run()
    release_freed_memory()
    print(f"\n@{contender.VERSION}", flush=True)

    answers = []
    for _ in sys.stdin:
        start = time.perf_counter()
        answers = [run() for run in runs]
        print(f"\n@{time.perf_counter() - start}", flush=True)
    for answer, folder in zip(answers, folders, strict=True):
        answer.save(folder / name)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], [Path(folder) for folder in sys.argv[3:]])
