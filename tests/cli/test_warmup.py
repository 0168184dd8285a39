import regtune as library
from regtune.cli import warmup


def test_warmup_fits_each_format_without_a_warning(regtune, monkeypatch):
    """One model stands for all, since each of the others would compile kernels of its own."""
    shapes, fit_path = [], library.fit_path

    def spy(estimator, X, y, **options):
        shapes.append((type(X).__name__, X.dtype))
        return fit_path(estimator, X, y, **options)

    monkeypatch.setattr(warmup, "_estimators", lambda: [library.Lasso()])
    monkeypatch.setattr(library, "fit_path", spy)
    finished = regtune("warmup")
    assert (finished.status, finished.err) == (0, "")
    assert len(set(shapes)) == 3
