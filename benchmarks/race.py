"""Time contenders on the same jobs, in turns, each in its own single-threaded process."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import peers
from benchmarks.job import Answer, Job
from benchmarks.memory import PeakMeter

PATIENCE = 8.0  # seconds; a contender that has used this much is not run again

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "OMP_PROC_BIND": "false",
}


@dataclass
class Record:
    """What one contender did."""

    version: str
    seconds: list[float] = field(default_factory=list)
    megabytes: float | None = None  # the peak beyond the loaded input, in the first timed run
    answers: list[Answer] = field(default_factory=list)


class Worker:
    """The near end of the dialogue that `benchmarks.worker` describes."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.record = Record(version=self._reply())

    def run(self) -> None:
        meter = PeakMeter(self._process.pid)
        print("run", file=self._process.stdin, flush=True)
        self.record.seconds.append(float(self._reply()))
        if len(self.record.seconds) == 1:
            self.record.megabytes = meter.megabytes()

    def finish(self, answer_folders: list[Path]) -> Record:
        output, _ = self._process.communicate()
        if self._process.returncode:
            raise peers.Unavailable(f"its process failed:\n{output}")
        self.record.answers = [Answer.load(folder) for folder in answer_folders]
        return self.record

    def _reply(self) -> str:
        output = []
        for line in self._process.stdout:
            if line.startswith("@"):
                return line[1:].strip()
            output.append(line)
        raise peers.Unavailable("its process failed:\n" + "".join(output[-20:]))


def race(
    jobs: Sequence[Job], names: Sequence[str], repeats: int
) -> tuple[dict[str, Record], dict[str, str]]:
    """Return the record of each contender that finished, and the reason of each that did not."""
    workers: dict[str, Worker] = {}
    records: dict[str, Record] = {}
    missing: dict[str, str] = {}

    @contextmanager
    def dropping_on_failure(name: str) -> Iterator[None]:
        try:
            yield
        except peers.Unavailable as reason:
            workers.pop(name, None)
            missing[name] = str(reason)

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folders = [scratch / str(k) for k in range(len(jobs))]
        for job, folder in zip(jobs, folders, strict=True):
            job.save(folder)
        for name in names:
            with dropping_on_failure(name):
                workers[name] = Worker(stack.enter_context(_started(name, folders)))
        for name in list(workers) * repeats:
            if name in workers and sum(workers[name].record.seconds) < PATIENCE:
                with dropping_on_failure(name):
                    workers[name].run()
        for name in list(workers):
            with dropping_on_failure(name):
                records[name] = workers[name].finish([folder / name for folder in folders])
    return records, missing


@contextmanager
def _started(name: str, folders: list[Path]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        [*peers.command(name), *map(str, folders)],
        cwd=peers.ROOT,
        env=os.environ | ONE_THREAD,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()  # an interrupted race must not wait for a slow peer
