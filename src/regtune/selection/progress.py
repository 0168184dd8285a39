"""A bar on standard error that counts the values of a search."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


class ValueBar:
    """Without a total it pulses, since a search does not know where it will end."""

    def __init__(self, label: str, total: int | None) -> None:
        count = "{task.completed:.0f}" + ("" if total is None else " of {task.total}")
        self.display = Progress(
            TextColumn(label),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn(f"{count} values"),
            TimeElapsedColumn(),
            console=Console(stderr=True),
        )
        self._task = self.display.add_task(label, total=total)
        self._total = total
        self._done = 0
        self._under_way = 0

    @contextmanager
    def counted(self, n_values: int) -> Iterator[None]:
        """Around the work on so many values."""
        self._under_way = n_values
        if self._total is not None:  # The grid may have grown.
            self.display.update(self._task, total=max(self._total, self._done + n_values))
        yield
        self._done += n_values
        self.display.update(self._task, completed=self._done)

    def finish(self) -> None:
        self.display.update(self._task, total=self._done)

    def track(self, jobs: Iterable[Any], total: int) -> Iterator[Any]:
        """Each of the jobs is an equal share of the values under way."""
        for job in jobs:
            self.display.advance(self._task, self._under_way / total)
            yield job
