"""Runs what the manual shows. Only blocks marked `sh` or `python` are quick enough."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sympy

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    done = subprocess.run(["bash", "-ec", blocks(page, "sh")], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    exec(blocks(page, "python"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_notebooks_run(path, tmp_path):
    nbclient = pytest.importorskip("nbclient")
    nbformat = pytest.importorskip("nbformat")
    for folder in ("examples", "notebooks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path / "notebooks", timeout=300)
    assert any(
        "image/png" in out.get("data", {}) for c in notebook.cells for out in c.get("outputs", [])
    )


@pytest.mark.slow
def test_one_new_row_adds_an_operator_to_the_search(tmp_path):
    """Follows docs/architecture.md on a copy of the package."""
    row = re.search(r"Operator\(.*\),", (ROOT / "docs" / "architecture.md").read_text())[0]
    package = shutil.copytree(ROOT / "symdiff_jax", tmp_path / "symdiff_jax")
    source = package / "formulas" / "operators.py"
    source.write_text(source.read_text().replace("OPERATORS = (", f"OPERATORS = ({row}", 1))
    table = "".join(f"{k / 20},{3 * math.asinh(k / 5)!r}\n" for k in range(1, 50))
    line = [sys.executable, "-m", "symdiff_jax.fit", "-", "--checkpoint=prior", "--json"]
    line.append("--operators=+,-,*,/,sqrt,exp,sin,tanh,arcsinh")  # A logarithm could spell it too.
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run(
        line, input=table, cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    found = sympy.sympify(json.loads(done.stdout)["formula"])
    assert found.has(sympy.asinh) and float(found.subs("x1", 4)) == pytest.approx(
        3 * math.asinh(16)
    )
