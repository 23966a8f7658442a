import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from symdiff_jax.support import sizes
from symdiff_jax.support.errors import InputError
from symdiff_jax.tables.choosing import Roles, choose
from symdiff_jax.tables.options import Reading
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
    "summaries": "n,durée (s),y\na,0.5,-1.25\nb,2,1500.5\nc,3.5,0.001\n"
    "Mean,2,499.8\nMax,3.5,1500.5\n",
    "total in the place of a number": CLEAN + "Total,1499.251\n",
    "a label like a summary": "n,durée (s),y\nAL,0.5,-1.25\nCA,2,1500.5\nSD,3.5,0.001\n",
    "labels with a hash": "n,durée (s),y\n#1,0.5,-1.25\nb,2,1500.5\n# 3,3.5,0.001\n",
    "a remark after a row": CLEAN.replace("1500.5", "1500.5 # twice"),
    "en dash": CLEAN.replace("-", "–"),
    "header after a percent sign": "% durée (s)  y\n0.5 -1.25\n2 1500.5\n3.5 0.001\n",
    "header again": CLEAN.replace("\n2,", "\ndurée (s),y\n2,"),
    "row numbers": "rownames,durée (s),y\n1,0.5,-1.25\n2,2,1500.5\n3,3.5,0.001\n",
    "row labels as R writes them": '"durée (s)" "y"\n"1" 0.5 -1.25\n"2" 2 1500.5\n"3" 3.5 0.001\n',
    "notes last": "durée (s),y,note\n0.5,-1.25,\n2,1500.5,lamp warm\n3.5,0.001,\n",
    "footnote": CLEAN + "\nMeasured twice\n",
    "trailing separator in the rows": "durée (s),y\n0.5,-1.25,\n2,1500.5,\n3.5,0.001,\n",
    "columns lined up by tabs": "durée (s)\ty\n0.5\t\t-1.25\n2\t\t1500.5\n3.5\t\t0.001\n",
    "a title above the names": "Bench test, run 2, day 1\n" + CLEAN,
    "settings above the names": "Sample,A,\nTemperature,25,\n,,\n"
    "who,durée (s),y\na,0.5,-1.25\nb,2,1500.5\nc,3.5,0.001\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
}


@pytest.fixture
def read(tmp_path):
    def chosen(content, target="", **flags):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return choose(read_table(path, Reading(**flags)), Roles(target))[0]

    return chosen


@pytest.mark.parametrize("name", SAME)
def test_a_table_as_people_save_it_reads_as_a_clean_one(read, name):
    found = read(SAME[name])
    assert [*found.features, found.target] == NAMES
    np.testing.assert_array_equal(np.column_stack([found.x, found.y]), VALUES)


@pytest.mark.parametrize(
    ("write", "name"), [("to_excel", "a.xlsx"), ("to_excel", "a.ods"), ("to_parquet", "a")]
)
def test_workbooks_and_parquet(read, write, name, tmp_path):
    getattr(pd.DataFrame(VALUES, columns=NAMES), write)(tmp_path / name)
    found = read((tmp_path / name).read_bytes())
    assert found.features == NAMES[:1]
    np.testing.assert_array_equal(np.column_stack([found.x, found.y]), VALUES)


def workbook(*sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_merged_headers_several_sheets_and_formulas_without_values(read):
    rows = [[1.125, 300, 2], [2.125, 40, 5], [3, 55, 7]]
    merged = [["t", "Measured", None], [None, "u", "y"], *rows]
    assert read(workbook(merged)).features == ["t", "u"]
    with pytest.raises(InputError, match="--sheet"):
        read(workbook(rows, merged))
    assert read(workbook(rows, merged), sheet="2").x.tolist() == [row[:2] for row in rows]
    with pytest.raises(InputError, match="'y', is empty"):
        read(workbook([["t", "u", "y"], *([a, b, "=A2*B2"] for a, b, _ in rows)]))


def test_a_total_or_a_note_may_stand_among_dates(read):
    found = read("day,y,Remarks\n2024-03-01,1,ok\n2024-03-02,2,ok\nTotal,3,\nFrom the log,,\n")
    assert (found.x.tolist(), found.y.tolist()) == ([[0], [1]], [1, 2])


@pytest.mark.parametrize("label", ["", "a,"])
def test_every_digit_is_read_whichever_parser_runs(read, rng, label):
    rows = rng.normal(size=(300, 2)) * 10.0 ** rng.integers(-300, 300, (300, 2))
    found = read("".join(f"{label}{x!r},{y!r}\n" for x, y in rows.tolist()))
    np.testing.assert_array_equal(np.column_stack([found.x, found.y]), rows)


TIMES = "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f UTC", "%Y-%m-%dT%H:%M+00:00", "%d.%m.%y %H:%M"
TIMES += "%m/%d/%y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%Y %H:%M", "%b %d, %Y %H:%M"
TIMES += ("%d.%m.%Y %H:%M:%S,%f",)


def random_column(kind, rows, mark, rng):
    """Its cells, and their values if they have any."""
    if kind == "labels":
        pattern = rng.choice(["run {}", "S{}", "well A {}", "{} mM NaCl"])
        return [pattern.format(k) for k in range(rows)], None
    if kind == "times":
        times = pd.date_range("2024-03-12", periods=rows, freq="1517min", tz="UTC")
        return list(times.strftime(str(rng.choice(TIMES)))), [t.timestamp() for t in times]
    pattern = rng.choice(["{:.0f}", "{:.1f}", "{:.4f}", "{:.2E}"])
    cells = [pattern.format(v) for v in rng.uniform(-0.1, 1, rows) * 10.0 ** rng.integers(5)]
    return [cell.replace(".", mark) for cell in cells], list(map(float, cells))


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", "aligned"])
def test_spaces_and_commas_within_cells_do_not_pass_for_separators(separator, rng, tmp_path):
    for _ in range(30):
        mark, rows = "." if separator == "," else rng.choice([".", ","]), rng.choice([3, 12])
        kinds = rng.permutation(["numbers", *rng.choice(["numbers", "labels", "times"], 2)])
        names = rng.permutation(["y", "mass (kg)", "flow rate", "CO2", "dose 1"])[:3].tolist()
        columns, values = zip(*(random_column(k, rows, mark, rng) for k in kinds), strict=True)
        if separator == "aligned":
            lines = [names, *zip(*columns, strict=True)]
            text = "".join("{:>34}{:>34}{:>34}\n".format(*line) for line in lines)
        else:
            text = pd.DataFrame(columns, names).T.to_csv(sep=separator, index=False)
        (tmp_path / "table").write_text(rng.choice(["", "Logger X12 export\n\n"]) + text)
        table = read_table(tmp_path / "table")
        assert table.names == names, text
        for name, wanted in zip(names, values, strict=True):
            assert wanted is None or table.values([name])[:, 0].tolist() == wanted, text


def test_a_frame_as_pandas_prints_it(read):
    found = read(str(pd.DataFrame(VALUES, columns=["t", "y"])))
    assert found.features == ["t"] and np.column_stack([found.x, found.y]).tolist() == VALUES


def test_a_dilution_series_keeps_its_last_row(read):
    rows = "".join(f"w{k},{2**k},{3 * 2**k}\n" for k in range(12))
    assert len(read("well,x,y\n" + rows).y) == 12
    assert len(read("well,x,y\n" + rows + "Summe,4095,12285\n").y) == 12


def test_what_is_read_and_what_is_left_out_is_said(read):
    assert read(SAME["missing values"]).remarks[-2].endswith("5, 6, 7, 8")
    assert read(SAME["text column"]).remarks == [
        "left out columns without numbers: who",
        "read 3 rows, with the inputs durée (s) and the target y",
    ]


@pytest.mark.parametrize("names", ["T (°C),Avg # of µm,y", "Größe,€ – net,y"])
def test_names_keep_their_signs(read, names):
    found = read(f"{names}\n1.5,2,3\n4,5,6\n".encode("cp1252"))
    assert found.features == names.split(",")[:2]


@pytest.mark.parametrize(
    ("cells", "axis", "values"),
    [
        ("2024-02-28 2024-02-29 2024-03-02", "days since 2024-02-28", [0, 1, 3]),
        ("28.02.2024 01.03.2024 02.03.2024", "days since 2024-02-28", [0, 2, 3]),
        ("2/28/2024 3/1/2024 3/2/2024", "days since 2024-02-28", [0, 2, 3]),
        (
            "2024-03-31T01:00+01:00 2024-03-31T03:00+02:00 2024-03-31T02:00Z",
            "hours since 2024-03-31",
            [0, 1, 2],
        ),
        ("2/28/24 3/1/24 3/2/24", "days since 2024-02-28", [0, 2, 3]),
        ("Jan-2024 Feb-2024 Mar-2024", "days since 2024-01-01", [0, 31, 60]),
        ("9:55:00 10:00:30 10:05:00", "minutes since 9:55:00", [0, 5.5, 10]),
        ("11:00am 12:00pm 1:00pm", "hours since 11:00:00", [0, 1, 2]),
    ],
)
def test_times_count_a_unit_from_an_origin(read, cells, axis, values):
    found = read("t,y\n" + "".join(f"{cell},1.5\n" for cell in cells.split()))
    assert (str(found.time_axes["t"]), found.x[:, 0].tolist()) == (axis, values)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("x;y\n1;801\n2;5.630\n", {"decimal": ","}),
        ("0,1\n1.0,801\n2.0,5630\n", {"skip": 1, "names": "x,y"}),
        ("# x y\n# second run\n1 801\n2 5630\n", {"names": "x,y"}),
        ("Data: y x\n1 801\n2 5630\n", {"skip": 1, "names": "x,y"}),
        ("x,cost,y\n1,$4,801\n2,$5,5630\n", {"exclude": "cost"}),
        ("n,x,y\na,1,801\nSubtotal,1,801\nb,2,5630\n", {"where": "n != Subtotal"}),
        ("x\ty\n1\t801\n2\t5630\n".encode("utf-32-be"), {"encoding": "utf-32-be"}),
    ],
)
def test_a_refusal_names_the_flag_that_settles_it(read, content, flags):
    with pytest.raises(InputError, match="--" + next(iter(flags))):
        read(content)
    found = read(content, **flags)
    assert (found.features, found.x.tolist(), found.y.tolist()) == (["x"], [[1], [2]], [801, 5630])


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("T > 300", [2, 4]),
        ("-1 <= `T (K)` < 3.1e2", [1]),
        ("not T > 300", [1]),
        ("state = on and (T != 320 or y == 1)", [1]),
        ("state in ('on', 'half on') or day >= 2024-01-04", [1, 2, 3, 4]),
    ],
)
def test_where_keeps_the_rows_that_meet_it(tmp_path, condition, kept):
    (path := tmp_path / "table").write_text(
        "day,T (K),state,y\n2024-01-01,290,on,1\n2024-01-02,320,on,2\n"
        "2024-01-03,,half on,3\n2024-01-04,310,off,4\n"
    )
    assert read_table(path, Reading(where=condition)).values(["y"])[:, 0].tolist() == kept


@pytest.mark.parametrize(
    "condition", ["__import__('os').getpid()", "y >", "y > z", "y + 1 > 2", "y"]
)
def test_where_takes_only_comparisons(read, condition):
    with pytest.raises(InputError, match="--where|is none"):
        read(CLEAN, where=condition)


@pytest.mark.parametrize(
    "content",
    [
        "x\n1\nNA\n\n3\n",
        'x\n1\n""\n3\n',
        "x\n1\nn/a\n3\n",
        "x,z\n1,1\nnan,nan\n\n3,3\n",
        "x,z\n1,1\n,\n3,3\n",
        "id,x\na,1\nb,\nc,3\nfrom the second run\n",
        "id,x\na,1\nb,\nid,x\nc,3\n",
    ],
)
def test_a_row_with_no_values_keeps_its_place(content, tmp_path):
    (tmp_path / "table").write_text(content)
    np.testing.assert_array_equal(
        read_table(tmp_path / "table").values(["x"])[:, 0], [1, np.nan, 3]
    )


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
        ("x,z,y\n1,2,4.3 V\n3,4,5.1 V\n", "line 2 has '4.3 V'"),
        ("x,z,y\n1,2,4.3 ± 0.1\n3,4,5.1 ± 0.1\n", "line 2 has '4.3 ± 0.1'"),
        ("x,y,state\n1,2,on\n3,4,on\n", "name the --target"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", "line 3 has 2 cells"),
        ("x,z,y\n1,2,3\n4,5,6\nz,x,y\n8,7,9\n", "another table"),
        ("t,y\n01/02/2024,1\n01/03/2024,2\n", "the day or the month"),
        ("t,y\n24/03/13,1\n24/03/14,2\n", "or the year"),
        ("t,y\n23:50,1\n23:55,1\n00:00,2\n00:05,2\n", "midnight"),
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
