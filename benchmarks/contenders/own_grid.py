"""regtune by its default search, whatever the job's grid."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.contenders import regtune
from benchmarks.job import Answer, Job

VERSION = regtune.VERSION
clocked = regtune.clocked


def prepare(job: Job) -> Callable[[], Answer]:
    return regtune.prepare(replace(job, grid=None))
