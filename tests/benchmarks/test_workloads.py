import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso

from benchmarks import datasets
from benchmarks.job import Job
from benchmarks.workloads import WORKLOADS, Source, c_search, l1_path


def test_synthetic_data_have_the_stated_correlation_and_noise():
    X, y = datasets.correlated(20_000, 5, 3)
    lags = np.abs(np.subtract.outer(range(5), range(5)))
    np.testing.assert_allclose(np.cov(X.T), 0.5**lags, atol=0.04)
    signal = X @ np.linalg.lstsq(X, y)[0]
    assert signal.var() / (y - signal).var() == pytest.approx(3, rel=0.05)


def test_the_seed_decides_the_data():
    first, again, other = (Source(seed=seed, size=0.01).wide()[0] for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_l1_grid_starts_where_the_model_is_just_empty():
    job = l1_path(datasets.correlated(50, 20, 5), "squared", 1e-2)
    assert not Lasso(job.grid[0] * 1.0001).fit(job.X, job.y).coef_.any()
    assert Lasso(job.grid[1]).fit(job.X, job.y).coef_.any()
    np.testing.assert_allclose(job.lambdas, job.grid)


@pytest.mark.parametrize("storage", [np.asfortranarray, sparse.csc_array])
def test_a_job_survives_its_files(tmp_path, storage):
    X, y = datasets.by_sign(datasets.correlated(30, 4, 2))
    job = c_search((storage(X), y), "hinge", 0, 0.1)
    job.save(tmp_path)
    loaded = Job.load(tmp_path)
    assert sparse.issparse(loaded.X) == sparse.issparse(job.X)
    np.testing.assert_array_equal(loaded.X @ np.eye(4), X)
    np.testing.assert_equal(vars(loaded) | {"X": None}, vars(job) | {"X": None})


def test_the_public_sets_are_read_whole(shared):
    (job,) = WORKLOADS["a9a-svm"].jobs(Source(shared / "data"))
    assert job.X.shape == (32_560, 122)
    documents, y = datasets.sentences(shared / "data")
    assert len(documents) == len(y) == 2 * y.sum() == 10_662


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("prostate", (97, 8)),
        ("wine", (1599, 363)),
        ("adult-pairs", (32_561, 1004)),
        ("nci60", (57, 6830)),
        ("flchain", (7871, 27)),
        ("gse7390", (198, 76)),
    ],
)
def test_the_everyday_jobs_have_their_shapes_and_ten_folds(shared, name, shape):
    (job,) = WORKLOADS[name].jobs(Source(shared / "data"))
    assert job.X.shape == shape
    assert len(np.unique(job.folds)) == 10
