import io
import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

from symdiff_jax import SymbolicDiffusionRegressor
from symdiff_jax.__main__ import COMMANDS
from symdiff_jax.support.files import replacing


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "table.csv"
    path.write_text("t,err,y\n1,0.1,2.1\n2,0.1,3.9\n3,0.1,6.1\n4,0.1,7.9\n")
    return path


def test_planets_give_keplers_law_which_predict_applies_by_name(command, root, tmp_path):
    model, picture, new = (tmp_path / name for name in ("model.json", "fit.png", "new.csv"))
    flags = "--json", f"--save={model}", f"--plot={picture}"
    status, output, remarks = command("fit", root / "examples" / "planets.csv", *flags)
    found = json.loads(output)
    assert status == 0 and "planet" in remarks and picture.stat().st_size
    assert sympy.sympify(found["formula"]).as_coeff_Mul()[1] == sympy.Symbol(
        "distance (AU)"
    ) ** sympy.Rational(3, 2)
    assert found["constants"][0]["value"] == pytest.approx(365.2, abs=0.1)

    new.write_text("other,distance (AU)\n9,4\n9,-1\n9,\n")
    status, output, remarks = command("predict", model, new, "--interval=0.95")
    (middle, low, high), *undefined = pd.read_csv(io.StringIO(output)).to_numpy()
    assert low < middle < high and middle == pytest.approx(8 * 365.2, rel=1e-3)
    assert np.isnan(undefined).all() and "lines 3, 4" in remarks


def test_sigma_is_absolute_and_a_mistyped_column_shows_as_a_constant(command, table):
    _, output, _ = command("fit", table, "--sigma=err", "--template=k*t", "--json")
    assert json.loads(output)["constants"][0]["std_error"] == pytest.approx(0.1 / 30**0.5)
    assert "  tt = " in command("fit", table, "--template=k*t + tt")[1]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_short_and_has_an_example(command, name):
    status, output, _ = command(name, "--help")
    most = 40 if name == "fit" else 30  # It has that many flags.
    assert status == 0 and f"symdiff {name}" in output and output.count("\n") < most


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit missing.csv", "No such file"),
        ("fit .", "directory"),
        ("fit table.csv --target=z --save=out.json", "no column is named 'z'"),
        ("fit table.csv --checkpoint=typo --save=out.json", "no checkpoint"),
        ("fit table.csv --save=table.csv", "also an input"),
        ("fit table.csv --save=out.png --plot=out.png", "two outputs"),
        ("fit table.csv --plot=out.xyz", "image format"),
        ("fit table.csv --operators=*,gamma", "not an operator"),
        ("fit table.csv --time_limit=0", "positive"),
        ("fit table.csv --bogus", "bogus"),
        ("predict table.csv table.csv", "not a saved model"),
        ("evaluate --checkpoint=typo --output=out.jsonl", "no checkpoint"),
        ("evaluate --checkpoint=table.csv", "not a model"),
        ("generate --skeletons=table.csv --output=out.jsonl", "line 1"),
        ("train --workdir=run --data=table.csv", "no usable record"),
        ("train --workdir=run --heads=5", "multiple of heads"),
        ("benchmark --suite=feynman --data=none --output=out.jsonl", "No such file"),
        ("benchmark --output=table.csv", "other than JSON Lines"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(command, table, line, cause):
    before = table.read_bytes()
    status, output, error = command(*line.split())
    error = re.sub("^read .*\n", "", error)
    assert (status, output, error.count("\n")) == (1, "", 1) and cause in error
    assert list(table.parent.iterdir()) == [table] and table.read_bytes() == before


def predictions(command, *arguments):
    status, output, remarks = command("predict", *arguments)
    assert status == 0, remarks
    return pd.read_csv(io.StringIO(output)).prediction.tolist()


def test_a_table_with_no_header_is_matched_by_position(command, table, rng):
    x = rng.uniform(1, 2, (9, 2))
    SymbolicDiffusionRegressor(template="3*x1^2").fit(x, 3 * x[:, 1] ** 2).save("array.json")
    command("fit", table, "--target=t", "--template=10*y", "--save=file.json")
    for model, row, expected in [
        ("array", "10,2", 12),
        ("array", "10,2,7", 12),
        ("file", "5,6,7", 70),
        ("file", "7", 70),
    ]:
        Path("new.csv").write_text(row)
        assert predictions(command, f"{model}.json", "new.csv") == [expected]
    assert "give --names" in command("predict", "array.json", "new.csv")[2]


def test_every_row_gets_a_line(command, table):
    command("fit", table, "--template=2*t", "--save=model.json")
    Path("new.csv").write_text("id,t,m\nA,,\nB,1,1\n,,\nC,2,\nD,,\n")
    np.testing.assert_array_equal(
        predictions(command, "model.json", "new.csv"), [np.nan, 2, np.nan, 4, np.nan]
    )


def test_a_saved_model_keeps_the_origin_and_unit_of_its_dates(command, table):
    table.write_text("day,y\n2024-03-01,1\n2024-03-02,3\n2024-03-04,7\n")
    assert (
        "days since 2024-03-01" in command("fit", table, "--template=a + b*day", "--save=m.json")[1]
    )
    table.write_text("day\n2024-03-11 12:00\n")
    assert predictions(command, "m.json", table) == pytest.approx([22])
    new = pd.DataFrame({"day": pd.to_datetime(["2024-02-29"])})
    assert SymbolicDiffusionRegressor.load("m.json").predict(new) == pytest.approx([-1])


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.xlsx", lambda path: pd.read_excel(path, engine="openpyxl")),
        ("out.parquet", pd.read_parquet),
        ("out.csv.gz", pd.read_csv),
        ("out.tsv", pd.read_table),
    ],
)
def test_an_output_has_its_format_and_replaces_only_its_kind(command, table, name, read):
    command("fit", table, "--template=2*t", "--save=model.json")
    for mode in (0o640, 0o600):
        assert command("predict", "model.json", table, f"--output={name}", "--interval=0.9")[0] == 0
        assert read(name).prediction.tolist() == [2, 4, 6, 8]
        assert mode == 0o640 or Path(name).stat().st_mode & 0o777 == 0o640
        Path(name).chmod(mode)
    shutil.copy(table, name)
    assert "something other" in command("predict", "model.json", table, f"--output={name}")[2]
    assert "something other" in command("fit", table, f"--save={name}")[2]
    assert Path(name).read_bytes() == table.read_bytes()


def test_an_output_appears_whole_or_not_at_all(table):
    before = table.read_bytes()
    with pytest.raises(KeyboardInterrupt), replacing(table) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert list(table.parent.iterdir()) == [table] and table.read_bytes() == before


@pytest.mark.slow
def test_standard_input(spawn):
    output, _ = spawn("fit", "-").communicate("x y\n1 1\n2 4\n3 9\n4 16\n5 25\n")
    assert "y = x**2" in output


@pytest.mark.slow
def test_training_and_evaluating_on_a_symbolicgpt_file(command, tiny_flags, tmp_path):
    data, run = tmp_path / "data.jsonl", tmp_path / "run"
    assert command("generate", "--num_problems=60", f"--output={data}")[0] == 0
    flags = *tiny_flags, "--model=autoregressive", f"--data={data}", "--max_steps=2"
    assert command("train", *flags, f"--workdir={run}")[1].startswith("step 2")
    assert "| 3 " in command("evaluate", f"--checkpoint={run}")[1]


@pytest.mark.slow
def test_a_wheel_installs_the_command_with_all_its_data(root, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(root / "symdiff_jax", source / "symdiff_jax")
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(root / name, source)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", f"--target={tmp_path}/site"]
    subprocess.run([*install, source], check=True, capture_output=True)
    shutil.rmtree(source)

    def run(*arguments):
        line, environment = [tmp_path / "site/bin/symdiff", *arguments], {"PYTHONPATH": "site"}
        return subprocess.check_output(line, cwd=tmp_path, env=os.environ | environment, text=True)

    assert run("--version") == f"symdiff {metadata.version('symdiff_jax')}\n"
    assert "rivals" in run("fit", root / "examples" / "onions.csv", "--json")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_imports_nothing_heavy(name):
    code = (
        f"import sys, symdiff_jax.{name}; sys.exit('numba' in sys.modules or 'jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
