import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.parsing import parse_infix
from symdiff_jax.formulas.postfix import HOLE, TOKENS, is_valid
from symdiff_jax.formulas.template import parse_template
from symdiff_jax.support.errors import InputError

PIECES = [
    *"()+-*/^?,.`'[]=:# \n\0",
    "**",
    "sin(",
    "log10(",
    "x1",
    "a",
    "C",
    "2",
    "1e999",
    "_0",
    "pi",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=20)


def test_a_template_has_columns_constants_and_holes():
    template = parse_template("a*exp(-k*lambda)*? + ?(`mass (kg)`)", ["lambda", "mass (kg)"])
    assert template.names == ("a", "k")
    assert template.holes == ((0, 1), (1,))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-E^2", -9),
        ("2^E^2", 512),
        ("log(E)", np.log(3)),
        ("log10(1e3)*pi", 3 * np.pi),
        ("1/2*E", 1.5),
    ],
)
def test_text_means_what_it_does_on_paper(text, value):
    template = parse_template(text, ["E"])
    found = evaluate(template.skeleton, np.array(template.numbers), np.array([[3.0]]))
    assert found == pytest.approx([value])


@pytest.mark.parametrize(
    "text",
    ["open('marker', 'w')", "x.real", "x[0]", "(lambda: 1)()", "2x", "", "x if a else b", "1e999*x"]
    + ["(" * 2000 + "x" + ")" * 2000, "-" * 4000 + "x", "x+" * 5000 + "x"],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused_and_not_run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError):
        parse_template(text, ["x"])
    assert not list(tmp_path.iterdir())


@settings(max_examples=600)
@given(TEXTS)
def test_fuzzed_text_is_refused_or_gives_valid_postfix(text):
    with contextlib.suppress(InputError):
        assert is_valid(parse_infix(text)[0])
    with contextlib.suppress(InputError):
        skeleton = parse_template(text, ["x1"]).skeleton
        assert is_valid(["C" if token == HOLE else token for token in skeleton], 1)


@given(st.lists(st.sampled_from([*TOKENS, "", "?"]), max_size=4).map(tuple))
def test_fuzzed_postfix_runs_exactly_when_it_is_valid(skeleton):
    try:
        ran = evaluate(skeleton, np.ones(20), np.ones((3, 2))).shape == (2,)
    except ValueError:
        ran = False
    assert ran == is_valid(skeleton, 3)
