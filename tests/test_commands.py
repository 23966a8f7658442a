import io
import json

import numpy as np
import pandas as pd
import pytest
import sympy

from symdiff_jax.files import replacing

COMMANDS = ["train", "evaluate", "generate", "fit", "predict", "benchmark"]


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
    assert status == 0 and f"python -m symdiff_jax.{name}" in output and output.count("\n") < 30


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
        ("benchmark --output=table.csv", "other than benchmark results"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(command, table, line, cause):
    before = table.read_bytes()
    status, output, error = command(*line.split())
    assert (status, output, error.count("\n")) == (1, "", 1) and cause in error
    assert list(table.parent.iterdir()) == [table] and table.read_bytes() == before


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
