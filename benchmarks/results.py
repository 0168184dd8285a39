"""The measurements of each workload, and the JSON file that keeps them."""

import json
import os
import platform
import re
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.peers import ROOT
from benchmarks.workloads import WORKLOADS

DEFAULT_FILE = ROOT / "build" / "benchmarks.json"


@dataclass(frozen=True)
class Measurement:
    """One contender on one workload."""

    version: str
    seconds: list[float]
    megabytes: float | None
    chosen: list[float]
    worst_gap: float | None
    n_fits_checked: int

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class Result:
    """One run of one workload. Ratios are only ever taken within it."""

    workload: str
    machine: str
    contenders: dict[str, Measurement]
    missing: dict[str, str]

    @property
    def fastest_peer(self) -> str | None:
        present = [name for name in WORKLOADS[self.workload].peers if name in self.contenders]
        return min(present, key=lambda name: self.contenders[name].median, default=None)

    def speedup(self, over: str | None) -> float | None:
        """How many times as fast as another contender regtune was, if both ran."""
        if over not in self.contenders or "regtune" not in self.contenders:
            return None
        return self.contenders[over].median / self.contenders["regtune"].median

    @property
    def met(self) -> bool | None:
        """Whether the target was reached. None if an absent contender leaves that open."""
        workload = WORKLOADS[self.workload]
        speedup = self.speedup(workload.yardstick or self.fastest_peer)
        if speedup is None:
            return None
        if workload.yardstick:
            return 1 / speedup <= workload.target
        if speedup < workload.target:
            return False
        return None if self.missing else True


def load(file: Path) -> list[Result]:
    """Read the results, in the order of the workloads."""
    stored = json.loads(file.read_text("utf-8")) if file.exists() else {}
    for entry in stored.values():
        entry["contenders"] = {k: Measurement(**v) for k, v in entry["contenders"].items()}
    return [Result(**stored[name]) for name in WORKLOADS if name in stored]


def store(result: Result, file: Path) -> None:
    """Add a result to the file, in place of any earlier one of its workload."""
    entries = {each.workload: asdict(each) for each in [*load(file), result]}
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".partial")
    draft.write_text(json.dumps(entries, indent=1, ensure_ascii=False), "utf-8")
    draft.replace(file)


def this_machine() -> str:
    info = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    processor = models[0] if models else platform.machine()
    software = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} cores, {software}"
