"""The options of a run."""

import argparse
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    data: Path | None = None
    seed: int = 0
    size: float = 1.0
    repeats: int = 5
    limit: float | None = None
    fastest_peer: bool = False


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
