import io
import json
import random

import jax
import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib.mathtext import MathTextParser

from symdiff_jax import SymbolicDiffusionRegressor
from symdiff_jax.formulas.evaluator import evaluate
from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.formulas.template import parse_template
from symdiff_jax.results.exports import to_sympy, to_text
from symdiff_jax.results.latex import latex_name

NAMES = ["N", "E", "lambda", "mass (kg)", "I", "x2", "B-V", "it's", "pi", "sin", "θ", "Δt", "Vmag"]
SHAPES = ["{}", "{}^2", "sqrt({})", "exp(-{})", "1/(1 + {})", "log(1 + {})", "sin({})", "erf({})"]
SHAPES += ["cosh({})", "min({}, 1)", "max({}, 1)", "step({} - 1)", "1.07^({})", "abs({} - 1)"]


def random_fit(seed):
    """A formula with random parts, names and scales, fitted to rows with a little noise."""
    rng, noise = random.Random(seed), np.random.default_rng(seed)
    names, X, parts = rng.sample(NAMES, 3), {}, []
    for name in names:
        size, offset = 10.0 ** rng.randint(-20, 20), rng.choice([0, 0, 1e6])
        X[name] = size * (offset + noise.uniform(0.3, 2, 40))
        parts.append(rng.choice(SHAPES).format(f"((`{name}` - {offset * size!r})/{size!r})"))
    X, start = (
        pd.DataFrame(X),
        {"p": 10.0 ** rng.randint(-20, 20) * rng.uniform(1, 9), "q": rng.uniform(1, 2)},
    )
    text = "p*({}*({}) + q*({}))".format(f"({parts[0]})", *parts[1:])
    truth = parse_template(text, names, start)
    y = evaluate(truth.skeleton, np.array(truth.numbers), X.to_numpy().T)
    y *= noise.normal(1, 1e-3, 40)
    return SymbolicDiffusionRegressor(template=text, start=start, noise="absolute").fit(X, y), X


@pytest.mark.parametrize("seed", range(14))
def test_every_export_gives_what_predict_does(seed, command, tmp_path):
    model, X = random_fit(seed)
    wanted, names, x = model.predict(X), list(X.columns), X.to_numpy()

    def check(values, tolerance=1e-8 * np.abs(wanted).max()):  # noqa: B008
        np.testing.assert_allclose(values, wanted, rtol=0, atol=tolerance)

    typed = parse_template(str(model.result_.formula()), names)
    check(evaluate(typed.skeleton, np.array(typed.numbers), x.T), model.noise_["size"] / 3)
    plain = {sympy.Symbol(name): sympy.Dummy() for name in names}
    for expression in (model.sympy(), sympy.sympify(model.result_.summary()["formula"])):
        check(sympy.lambdify(list(plain.values()), expression.xreplace(plain))(*x.T))
    with jax.enable_x64():
        check(model.jax()(X))
    try:
        check(model.jax()(x), 2e-4 * np.abs(wanted).max())
    except ValueError as error:
        assert "jax_enable_x64" in str(error)
    model.save(path := tmp_path / "model.json")
    check(SymbolicDiffusionRegressor.load(path).predict(X), 0)
    X[names[::-1]].to_csv(tmp_path / "new.csv", index=False)
    output = command("predict", path, tmp_path / "new.csv")[1]
    check(pd.read_csv(io.StringIO(output)).prediction, 0)
    MathTextParser("path").parse(f"${model.latex()}$")


def fit(template, X, y, **options):
    return SymbolicDiffusionRegressor(template=template, **options).fit(pd.DataFrame(X), y)


def test_jax_takes_integers_and_refuses_other_columns_and_what_32_bits_cannot_hold():
    X = pd.DataFrame({"a": [3000, 4000, 5000], "b": [1, 2, 4]})
    function = fit("k*a^3/b", X, 2.0 * X.a**3 / X.b).jax()
    np.testing.assert_allclose(jax.jit(function)(X.to_numpy()), 2.0 * X.a**3 / X.b, rtol=1e-5)
    for wrong in (X[["b", "a"]], X[["a"]], X.to_numpy()[:, :1]):
        with pytest.raises(ValueError, match="feature|columns"):
            function(wrong)
    function = fit("G*a*b", X * 1e25, 6.7e39 * X.a * X.b).jax()
    for each in (function, jax.jit(function)):
        with pytest.raises(ValueError, match="float64"):
            each(1e25 * X.to_numpy())


def test_a_constant_prints_down_to_its_error(rng):
    t = 2459000 + np.linspace(0, 1, 50)
    formula = fit(
        "3*(t - T0)", {"t": t}, 3 * (t - 2459000.1234567) + rng.normal(0, 1e-4, 50)
    ).result_.formula()
    ((_, value, error),) = formula.constants
    assert abs(float(str(formula).split()[-1][:-1]) - value) < error / 10


@pytest.mark.parametrize(
    ("template", "latex"),
    [
        ("3*1.07^t", r"3 \cdot {1.07}^{t}"),
        ("2*`B-V`^2", r"2 \, {\left(\mathrm{B{-}V}\right)}^{2}"),
        ("Vmag/focal", r"\frac{\mathrm{Vmag}}{\mathrm{focal}}"),
        ("t - (θ - 2e-20)", r"t - \left(\theta  - 2 \times 10^{-20}\right)"),
    ],
)
def test_latex_keeps_the_meaning(template, latex):
    X = dict.fromkeys(["t", "B-V", "Vmag", "focal", "θ"], [1.0, 2.0])
    assert fit(template, X, [1, 2]).latex() == latex


def test_latex_names_need_no_unicode():
    assert [latex_name(name) for name in ("Δt", "T_µ", "é", "m²")] == [
        r"\mathrm{\Delta t}",
        r"{T}_{\mu }",
        r"\acute{e}",
        r"\mathrm{m{}^{2}}",
    ]


def test_files_of_the_first_release_predict_as_they_did(public_data, command):
    for model in (released := public_data.parent / "released").glob("*.model.json"):
        name = model.name.removesuffix(".model.json")
        output = command("predict", model, released / f"{name}.csv", "--interval=0.95")[1]
        expected = pd.read_csv(released / f"{name}.expected")
        np.testing.assert_allclose(
            pd.read_csv(io.StringIO(output))[expected.columns], expected, 1e-12
        )


def test_a_file_of_format_1_keeps_its_errors_when_it_is_saved_again(root, tmp_path):
    old = json.loads((path := root / "tests" / "saved_model_v1.json").read_text())
    SymbolicDiffusionRegressor.load(path).save(tmp_path / "new.json")
    model = SymbolicDiffusionRegressor.load(tmp_path / "new.json")
    for formula, record in zip(model.result_.front, old["front"], strict=True):
        errors = np.linalg.norm(record["uncertainty"][3], axis=1)
        assert [c.std_error for c in formula.constants] == pytest.approx(errors)
        assert formula.predictor.numbers == tuple(record["numbers"])


@pytest.mark.parametrize(
    "text", ["exp(a*tanh(b/x^c))", "exp(a*tanh(exp(-c*(x - b))))", "exp(a - tanh(b*x^c))"]
)
def test_sympy_gets_no_vast_ratio_that_it_would_take_for_a_degree(text):
    template = parse_template(text, ["x"], {"a": 271.47021602, "b": 89.6784687279, "c": 1.49980471})
    predictor, x = Predictor(template.skeleton, template.numbers), np.array([[90.0, 150.0]])
    assert "1.49980471" in to_text(predictor, ["x"])  # Or the next line would never end.
    values = sympy.lambdify(sympy.Symbol("x"), to_sympy(predictor, ["x"]))(x[0])
    np.testing.assert_allclose(values, predictor.values(x), rtol=1e-10)
