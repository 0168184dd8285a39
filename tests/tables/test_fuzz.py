"""Seeded fuzzing: a damaged file is read or refused, and a well-formed one is read exactly."""

import csv
import gzip
import io
import os
import random
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from regtune.files.records import read_records
from regtune.files.separators import Dialect
from regtune.files.table import NoRows
from regtune.files.textfile import Block

ROUNDS = int(os.environ.get("REGTUNE_FUZZ_ROUNDS", 60))
SEEDS = {
    "csv": 'id,size,city,y\n1,2.5,"Köln, West",3\n2,,Oslo,4\n3,7,Oslo,1\n4,1.5,Oslo,2\n'.encode(),
    "semicolons": "題名\r\n\r\n身長;体重\r\n1.234,5;2\r\n3,5;4\r\n7;1\r\n".encode("cp932"),
    "spaces": "a  b  y\n1  2.5  u\n3  NA  v\n4  1  u\n".encode("utf-16"),
    "libsvm": b"+1 1:0.5 3:2\n-1 2:1 # note\n-1 qid:3 1:1e-3 40:7\n1\n",
}


def written_by(write):
    buffer = io.BytesIO()
    write(pl.DataFrame({"x": [1.5, None, 4, 2], "c": list("abab"), "y": [3, 1, 4, 2]}), buffer)
    return buffer.getvalue()


SEEDS |= {
    "gzip": gzip.compress(SEEDS["csv"], mtime=0),
    "parquet": written_by(pl.DataFrame.write_parquet),
    "excel": written_by(pl.DataFrame.write_excel),
}
PIECES = [*(bytes([byte]) for byte in b'\0\t\n\r ",.:;-#e09\x81\xff'), b"nan", b"9" * 30, b'""']


def damage(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        end = rng.choice([start, start, start + 1, start + 5, start + 500])
        content[start:end] = rng.choice([b"", rng.choice(PIECES), content[start // 2 : start]])
    return bytes(content)


def overwrite(content, rng):
    """Keep the length, since a binary file with shifted offsets is refused at once."""
    start = rng.randrange(len(content))
    return content[:start] + rng.randbytes(1) + content[start + 1 :]


@pytest.mark.parametrize("kind", SEEDS)
def test_a_damaged_file_gives_finite_data_or_a_plain_error(read, kind):
    rng, n_read = random.Random(0), 0
    for _ in range(ROUNDS):
        content = rng.choice([damage, overwrite])(SEEDS[kind], rng)
        try:
            data, _ = read(content)
        except ValueError as error:
            assert type(error) in (ValueError, NoRows), content  # noqa: PT017
            continue
        n_read += 1
        assert data.X.shape[0] == len(data.y) > 0, content
        assert data.y.dtype == object or np.isfinite(data.y).all(), content
        if not data.columns:
            data.X.check_format()
            assert np.isfinite(data.X.data).all(), content
    assert n_read > 0


def test_any_dialect_gives_back_the_values_that_were_written(read, small_blocks):
    rng = random.Random(1)
    levels = ["a b", 'say "so"', "x,y;z", "two\nlines", "café | Müller"]
    for _ in range(ROUNDS // 2):
        mark, grouping = rng.choice([(".", ""), (".", ","), (",", "."), (",", " "), (",", "")])
        spelling = str.maketrans({".": mark, ",": grouping})
        rows = [
            (round(rng.uniform(-5000, 5000), 2), rng.choice(levels), round(rng.random(), 4))
            for _ in range(rng.randint(8, 30))
        ]
        buffer = io.StringIO(newline="")
        writer = csv.writer(
            buffer,
            delimiter=rng.choice(",;\t|"),
            lineterminator=rng.choice(["\n", "\r\n"]),
            quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
        writer.writerows([["A title"], []] * rng.randint(0, 1) + [["x", "level", "y"]])
        for x, level, y in rows:
            writer.writerow([f"{x:,}".translate(spelling), level, f"{y:.4f}".translate(spelling)])
        content = buffer.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))

        data, _ = read(content)
        expected = [(x, level.replace("\n", " ")) for x, level, _ in rows]
        assert data.X.rows() == expected, content
        assert data.y.tolist() == [y for *_, y in rows], content


def test_records_are_those_of_the_standard_library_however_the_blocks_fall():
    rng = random.Random(2)
    fields = [
        "",
        "a",
        " b ",
        "é1",
        '5" x',
        '""',
        '"a,b"',
        ' "c"',
        '"d""e"',
        '"f\ng"',
        '"\n\n"',
        "x^",
    ]
    for _ in range(5 * ROUNDS):
        records = [",".join(rng.choices(fields, k=rng.randint(1, 4))) for _ in range(6)]
        lines = io.StringIO("\n".join(records) + "\n").readlines()
        cuts = sorted({0, len(lines), *rng.choices(range(len(lines)), k=3)})
        blocks = [Block(a + 1, "".join(lines[a:b])) for a, b in pairwise(cuts)]
        found = [row for part in read_records(blocks, Dialect(",", '"')) for row in part.rows()]

        reader, expected, line = csv.reader(lines, skipinitialspace=True), [], 1
        for cells in reader:
            expected.append((line, [cell.strip() for cell in cells] or [""]))
            line = reader.line_num + 1
        assert found == expected, records
