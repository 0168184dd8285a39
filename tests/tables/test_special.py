"""Offsets, exposures, events and strata."""

import numpy as np
import pytest

POLICIES = "x,base,years,status,site,y\n1,0.5,2,Dead,b,3\n4,0,1,alive,a,1\n2,-1,0.5,dead,b,0\n"


def test_special_columns_follow_their_rows_and_are_no_features(read):
    data, _ = read(POLICIES, offset="base", exposure="years", event="status", strata="site")
    assert data.X.columns == ["x"]
    assert (data.schema["base"].role, data.schema["years"].role) == ("offset", "exposure")
    some = data.take(np.array([2, 1]))
    np.testing.assert_allclose(some.offsets, [-1 + np.log(0.5), 0])
    assert (some.events.tolist(), some.strata.tolist()) == ([1, 0], ["b", "a"])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"exposure": "base"}, "line 3: the exposure in 'base' must be above 0"),
        ({"event": "years"}, "line 2: --event needs 1 .* holds '0.5', '1', '2'"),
        ({"offset": "site"}, "column 'site' holds numbers, but 'b'"),
    ],
)
def test_values_that_do_not_suit_the_role_are_named(read, roles, message):
    with pytest.raises(ValueError, match=message):
        read(POLICIES, **roles)
