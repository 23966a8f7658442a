import gzip

import numpy as np
import pandas as pd
import pytest

from symdiff_jax import sizes
from symdiff_jax.errors import InputError
from symdiff_jax.tables.choosing import choose
from symdiff_jax.tables.table import read_table

CLEAN = "durée (s),y\n0.5,-1.25\n2,1500.5\n3.5,0.001\n"
NAMES, VALUES = ["durée (s)", "y"], [[0.5, -1.25], [2, 1500.5], [3.5, 0.001]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "durée (s)        y\n      0.5    -1.25\n        2   1500.5\n      3.5    1e-03\n",
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1500", "1.500"),
    "quoted thousands": CLEAN.replace("1500.5", '"1,500.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Bench test\n\n" + CLEAN,
    "comments and blanks": "# a, b\n" + CLEAN.replace("\n2,", "\n\n,\n# pause\n2,") + "\n\n",
    "header in a comment": "# " + CLEAN,
    "units below": CLEAN.replace(" (s),y", ",y\ns,"),
    "units in the names and below": CLEAN.replace(",y", ",y\ns,"),
    "index": ",durée (s),y\n0,0.5,-1.25\n1,2,1500.5\n2,3.5,0.001\n",
    "text column": "durée (s),who,y\n0.5,a,-1.25\n2,b,1500.5\n3.5,c,0.001\n",
    "wrapped header": CLEAN.replace("durée (s)", '"durée\n(s)"'),
    "wrapped label": 'who,durée (s),y\n"a\nb",0.5,-1.25\n"",2,1500.5\n"c\n\nd",3.5,0.001\n',
    "missing values": CLEAN + "4,\n5,NA\n#N/A,6\n7,inf\n",
    "total": "n,durée (s),y\na,0.5,-1.25\nb,2,1500.5\nc,3.5,0.001\nTotal,6,1499.251\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
}


@pytest.fixture
def read(tmp_path):
    def chosen(content, **names):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return choose(read_table(path), **names)

    return chosen


@pytest.mark.parametrize("name", SAME)
def test_a_table_as_people_save_it_reads_as_a_clean_one(read, name):
    found = read(SAME[name])
    assert [*found.features, found.target] == NAMES
    np.testing.assert_array_equal(np.column_stack([found.x, found.y]), VALUES)


@pytest.mark.parametrize("write", ["to_excel", "to_parquet"])
def test_workbooks_and_parquet(read, write, tmp_path):
    getattr(pd.DataFrame(VALUES, columns=NAMES), write)(tmp_path / "a.xlsx")
    found = read((tmp_path / "a.xlsx").read_bytes())
    assert found.features == NAMES[:1]
    np.testing.assert_array_equal(np.column_stack([found.x, found.y]), VALUES)


def test_what_is_left_out_is_said(read):
    assert read(SAME["missing values"]).remarks[-1].endswith("5, 6, 7, 8")
    assert read(SAME["text column"]).remarks == ["left out columns without numbers: who"]


@pytest.mark.parametrize(
    "content",
    [
        "x\n1\nNA\n\n3\n",
        'x\n1\n""\n3\n',
        "x\n1\nn/a\n3\n",
        "x,z\n1,1\nnan,nan\n,\n3,3\n",
        "id,x\na,1\nb,\nc,3\nfrom the second run\n",
        "id,x\na,1\nb,\nid,x\nc,3\n",
    ],
)
def test_a_row_with_no_values_keeps_its_place(content, tmp_path):
    (tmp_path / "table").write_text(content)
    np.testing.assert_array_equal(read_table(tmp_path / "table").columns["x"], [1, np.nan, 3])


def test_columns_by_default_by_name_and_without_their_unit(read):
    assert read("1 2 3\n4 5 6\n").features == ["x1", "x2"]
    assert read(CLEAN, target="durée").features == ["y"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        pytest.param("1," * 100_000 + "1", "2,000 inputs", id="wide"),
        pytest.param("1\n" * 20_010_000, "20,000,000 rows", id="long"),
        ("x,y\n", "no rows of numbers"),
        ("x,x\n1,2\n3,4\n", "two columns are named 'x'"),
        ("x\ty\n1,234\t2\n5,678\t3\n", "decimals or thousands"),
        ("x;y\n1,5;2.25\n2,5;3.75\n", "one decimal mark"),
        ("x,y\n1,2\n3,4\n5,6,7\n8,9\n", "line 4"),
        ("x,y\n1,2\n3,<0.1\n5,6\n", "line 3 has '<0.1'"),
        ("x\n1\n2\n", "besides the target"),
        (gzip.compress(CLEAN.encode())[:20], "damaged"),
    ],
)
def test_an_ambiguous_table_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_the_size_limit_holds_after_decompression(read, monkeypatch):
    monkeypatch.setattr(sizes, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="at most 1 MB"):
        read(gzip.compress(b"1,2\n" * 2**19))
