import numpy as np

from regtune.kernels.elementary import exp_negative, log_sum


def test_the_vectorizable_exp_and_log_are_accurate():
    x = np.geomspace(1e-200, 690, 500)
    np.testing.assert_allclose([exp_negative(each) for each in x.tolist()], np.exp(-x), rtol=1e-13)
    np.testing.assert_allclose([log_sum(1.0, each) for each in x.tolist()], np.log1p(x), rtol=1e-14)
    np.testing.assert_allclose([log_sum(0.0, each) for each in x.tolist()], np.log(x), rtol=1e-14)
