"""Time a contender in a single-threaded process of its own."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks import peers
from benchmarks.job import Answer, Job
from benchmarks.memory import PeakMeter

PATIENCE = 2.0  # seconds; a contender that has used this much is not run again

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "OMP_PROC_BIND": "false",
}


@dataclass
class Record:
    """What one contender did."""

    version: str
    seconds: list[float] = field(default_factory=list)
    megabytes: float | None = None  # the peak beyond the loaded input, in the last run
    answers: list[Answer] = field(default_factory=list)
    stopped: bool = False  # at the time limit, so that it needs more than `best`

    @property
    def best(self) -> float:
        return min(self.seconds)


class Worker:
    """The near end of the dialogue that `benchmarks.worker` describes."""

    def __init__(self, process: psutil.Popen) -> None:
        self._process = process
        self.record = Record(version=self._reply())

    def run(self, limit: float | None) -> None:
        record, meter, start = self.record, PeakMeter(self._process.pid), self._cpu_seconds()
        used = []

        def stop() -> None:
            used.append(self._cpu_seconds() - start)
            self._process.kill()

        alarm = threading.Timer(limit or threading.TIMEOUT_MAX, stop)
        alarm.start()
        try:
            print("run", file=self._process.stdin, flush=True)
            seconds = float(self._reply())
        except peers.Unavailable:
            if not used:
                raise
        finally:
            alarm.cancel()
            alarm.join()
        record.stopped = bool(used)
        record.seconds.append(used[0] if used else seconds)
        record.megabytes = None if used else meter.megabytes()

    def finish(self, answer_folders: list[Path]) -> None:
        output, _ = self._process.communicate()
        if self._process.returncode:
            raise peers.Unavailable(f"its process failed:\n{output}")
        self.record.answers = [Answer.load(folder) for folder in answer_folders]

    def _cpu_seconds(self) -> float:
        times = self._process.cpu_times()
        return times.user + times.system

    def _reply(self) -> str:
        output = []
        for line in self._process.stdout:
            if line.startswith("@"):
                return line[1:].strip()
            output.append(line)
        raise peers.Unavailable("its process failed:\n" + "".join(output[-20:]))


def timed(name: str, jobs: Sequence[Job], repeats: int, limit: float | None = None) -> Record:
    """Run the jobs up to `repeats` times, and stop a run after `limit` seconds on the clock."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(k)) for k in range(len(jobs))]
        for job, folder in zip(jobs, folders, strict=True):
            job.save(folder)
        with psutil.Popen(
            [*peers.command(name), *map(str, folders)],
            cwd=peers.ROOT,
            env=os.environ | ONE_THREAD,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                worker = Worker(process)
                record = worker.record
                while len(record.seconds) < repeats and sum(record.seconds) < PATIENCE:
                    worker.run(limit)
                    if record.stopped:
                        return record
                worker.finish([folder / name for folder in folders])
                return record
            finally:
                if process.poll() is None:
                    process.kill()  # an interrupted race must not wait for a slow peer
