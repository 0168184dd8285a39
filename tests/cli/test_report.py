from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import regtune as library


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_holds_its_figures_and_shows_names_as_text(regtune, homes):
    names = {"area": "<script>面積</script>", "age": r"$\bad$ [red]", "price": "価格 & <b>"}
    homes.rename(names).write_csv("homes.csv")
    finished = regtune("fit homes.csv --model ridge --report report.html --figures made/here")
    page = Page("report.html")
    assert all(name in page.text and name in finished.out for name in names.values())
    assert not page.tags & {"script", "b", "link"}
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 5
    figures = {path.stem for path in Path("made/here").glob("*.png")}
    assert figures == {"cv-curve", "coefficient-path", "residuals", "ridge-spectrum", "terms"}


def test_the_spectrum_is_that_of_the_fitted_problem(regtune, homes, monkeypatch):
    drawn = []
    monkeypatch.setattr(library.plot, "spectrum", lambda spectrum, ax: drawn.append(spectrum))
    weights = np.arange(90) % 4
    homes.drop("side").with_columns(w=weights).write_csv("homes.csv")
    regtune("fit homes.csv --weight w --model ridge --alpha 40 --figures .")
    X, ridge = homes[["area", "age"]], library.Ridge(standardize=True)
    path = library.fit_path(ridge, X, homes["price"], grid=[40], sample_weight=weights)
    covariance = np.cov(X.to_numpy().T, fweights=weights)
    correlation = abs(covariance[0, 1]) / np.sqrt(covariance[0, 0] * covariance[1, 1])
    expected = weights.sum() * np.array([1 - correlation, 1 + correlation])
    np.testing.assert_allclose(np.sort(drawn[0].eigenvalues), expected)
    assert drawn[0].df == pytest.approx(path.df[0])


def test_the_terminal_is_sent_no_control_characters(regtune, homes):
    sides = pl.col("side") + "\x1b[2J\u202e"
    homes.with_columns(sides).rename({"age": "\x1b[31mage"}).write_csv("homes.csv")
    finished = regtune("fit homes.csv --target side --C 1")
    assert "[31mage" in finished.out
    assert not set(finished.out + finished.err) & {"\x1b", "\u202e"}
