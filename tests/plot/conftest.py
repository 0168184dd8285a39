import io
import warnings

import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def axes():
    return Figure().subplots(1, 2)


@pytest.fixture
def legend():
    """Render the axes, failing on any warning (a missing glyph is one), and read their legend."""

    def render_and_read(ax):
        with warnings.catch_warnings(action="error"):
            ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
        return [text.get_text() for text in ax.get_legend().get_texts()] if ax.get_legend() else []

    return render_and_read
