"""Text that comes from the user's data: shown as it is, in a font that has its characters."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from regtune.common.score_names import readable

_LONGEST_NAME = 32
_MOST_TICKS = 7
#: Of all the numbers along an x axis.
_TICK_CHARACTERS = 36
_CJK_FAMILIES = (
    "Noto Sans CJK JP",
    "Noto Sans JP",
    "Source Han Sans",
    "Hiragino Sans",
    "Yu Gothic",
    "Meiryo",
    "MS Gothic",
    "IPAexGothic",
    "IPAGothic",
    "TakaoGothic",
    "VL Gothic",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
)


def shorten(name: object) -> str:
    """Fit a name on one short line, keeping both ends: encoded levels differ only in the last."""
    text = " ".join(str(name).splitlines())
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def set_literal(text: Text, content: str) -> None:
    """Make `text` show `content`, with dollar signs and backslashes as ordinary characters."""
    text.set(text=content, parse_math=False, usetex=False)
    if not content.isascii():
        # Matplotlib tries the families in order, glyph by glyph.
        text.set_fontfamily([*rcParams["font.family"], *_cjk_fallback()])


def label_score(axis: Axis, scoring: str) -> int:
    """Name the axis after a score, and return the sign that makes an error positive."""
    name, sign = readable(scoring)
    set_literal(axis.label, name)
    plain_ticks(axis)
    return sign


def plain_ticks(axis: Axis, are_whole: bool = False) -> None:
    """Without the ``1e6`` in a corner, which a reader overlooks."""
    axis.set_major_locator(_RoomyLocator(steps=[1, 2, 5, 10], integer=are_whole))
    axis.set_major_formatter(FuncFormatter(lambda value, _: plain_number(value)))


def plain_number(value: float) -> str:
    """Large amounts in full, and years without a comma.

    >>> plain_number(2_500_000.0), plain_number(1990.0), plain_number(0.1 + 0.2)
    ('2,500,000', '1990', '0.3')
    """
    return f"{value:z,.0f}" if 1e4 <= abs(value) < 1e18 else f"{value:z.10g}"


class _RoomyLocator(MaxNLocator):
    """Along an x axis, long numbers need fewer ticks."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        width = len(plain_number(round(max(abs(vmin), abs(vmax)))))
        is_across = isinstance(self.axis, XAxis)
        self.set_params(
            nbins=min(max(_TICK_CHARACTERS // width, 2), _MOST_TICKS) if is_across else _MOST_TICKS
        )
        return super().tick_values(vmin, vmax)


def literal_legend(
    ax: Axes, handles: Sequence[Artist], labels: Iterable[str], **options: Any
) -> None:
    """Add a legend of literal labels."""
    # Matplotlib may drop a label that starts with an underscore, so the real ones come afterwards.
    legend = ax.legend(handles, ["-"] * len(handles), fontsize="small", **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        set_literal(text, label)


def literal_ticks(axis: Axis, names: Iterable[object]) -> None:
    """Name the positions 0, 1, 2 and so on."""
    labels = [shorten(name) for name in names]
    axis.set_ticks(range(len(labels)), labels)
    for text, label in zip(axis.get_ticklabels(), labels, strict=True):
        set_literal(text, label)


@cache
def _cjk_fallback() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [family for family in _CJK_FAMILIES if family in installed][:1]
