"""A row of results for each job, and the JSON file that keeps them."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.peers import ROOT

DEFAULT_FILE = ROOT / "build" / "benchmarks.json"


def this_machine() -> str:
    info = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    processor = models[0] if models else platform.machine()
    software = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} cores, {software}"


@dataclass(frozen=True)
class Row:
    """One job's results. Ratios are only ever taken within it."""

    cells: dict[str, str]  # by the heading of their column
    ratio: float | None = None  # the figure that a summary is made from
    details: dict[str, object] = field(default_factory=dict)  # what the cells were made from
    versions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failed: bool = False  # regtune crashed, or a fit was not certified
    machine: str = field(default_factory=this_machine)


Results = dict[str, dict[str, Row]]  # by group, then by job


def load(file: Path) -> Results:
    stored = json.loads(file.read_text("utf-8")) if file.exists() else {}
    return {group: {k: Row(**v) for k, v in rows.items()} for group, rows in stored.items()}


def store(group: str, job: str, row: Row, file: Path) -> None:
    """Add a row to the file, in place of any earlier one of its job."""
    results = load(file)
    results.setdefault(group, {})[job] = row
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".partial")
    draft.write_text(json.dumps(results, indent=1, ensure_ascii=False, default=asdict), "utf-8")
    draft.replace(file)
