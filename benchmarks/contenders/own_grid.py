"""regtune on the grid that it makes by default, whatever the job's."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.contenders import regtune
from benchmarks.job import Answer, Job

VERSION = regtune.VERSION
clocked = regtune.clocked


def prepare(job: Job) -> Callable[[], Answer]:
    return regtune.prepare(replace(job, grid=None))
