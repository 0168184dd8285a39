"""Where the result of ``fit`` or ``study`` goes."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from regtune.cli.options import CommonOptions
from regtune.cli.report import Picture, render_report
from regtune.cli.terminal import Section, print_sections, working
from regtune.persistence.files import atomic_write


def write_pictures(
    title: str,
    sections: Sequence[Section],
    draw: Callable[[], Iterable[Picture]],
    common: CommonOptions,
    notes: Sequence[str],
) -> None:
    """Write ``--report`` and ``--figures``, once everything has been drawn."""
    if common.report is None and common.figures is None:
        return
    with working("Drawing"):
        pictures = list(draw())
    if common.figures is not None:
        common.figures.mkdir(parents=True, exist_ok=True)
        for picture in pictures:
            with atomic_write(common.figures / f"{picture.name}.png") as file:
                file.write(picture.png)
    if common.report is not None:
        with atomic_write(common.report) as file:
            file.write(render_report(title, sections, notes, pictures))


def print_result(
    sections: Sequence[Section],
    as_json: Callable[[], dict[str, Any]],
    common: CommonOptions,
    notes: Sequence[str],
) -> None:
    if common.as_json:
        result = _plain(as_json() | {"notes": notes})
        print(json.dumps(result, indent=2, allow_nan=False), flush=True)
    else:
        print_sections(sections)


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
