import gzip

import pytest


def test_records_with_comments_blank_lines_and_empty_rows(read, small_blocks):
    content = "# made by hand\n+1 1:0.5 3:2 # first\r\n\n-1\n-1 qid:4 2:1e2\n" * 4
    data, _ = read(gzip.compress(content.encode()))
    assert data.X.toarray().tolist() == [[0.5, 0, 2], [0, 0, 0], [0, 100, 0]] * 4
    assert data.y.tolist() == [1, -1, -1] * 4


def test_indices_may_start_at_zero(read):
    assert read("1 0:1 2:1\n0 1:1\n")[0].origin.indices.tolist() == [0, 1, 2]


def test_a_far_index_does_not_make_a_wide_model(read):
    data, _ = read("1 3:1 99999999:2\n0 7:1\n")
    assert data.origin.indices.tolist() == [3, 7, 99_999_999]
    assert data.X.toarray().tolist() == [[1, 0, 2], [0, 1, 0]]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("1 3:1 2:1", "sorted"),
        ("1 2:one", "float"),
        ("1 2:nan", "finite"),
        ("1 -2:1", "Invalid index"),
        ("1 100000001:1", "limit"),
        ("1 99999999999999999999:1", "limit"),
    ],
)
def test_a_bad_record_is_reported_with_its_line(read, small_blocks, record, cause):
    with pytest.raises(ValueError, match=f"line 21, .*{cause}"):
        read("1 1:1\n0 2:1\n" * 10 + record + "\n0 1:1\n")


def test_column_options_are_refused(read):
    with pytest.raises(ValueError, match="--weight names a column"):
        read("1 1:1\n0 2:1\n", weight="1")


def test_a_table_of_clock_times_is_not_libsvm(read):
    with pytest.raises(ValueError, match="holds dates"):
        read("count start\n1 10:30\n2 11:45\n")
