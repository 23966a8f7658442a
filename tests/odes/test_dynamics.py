import json

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.integrate import solve_ivp

from symdiff_jax import SymbolicDynamics

x, y, v = sympy.symbols("x y x_dot")


def solved(rates, start, times):
    return solve_ivp(rates, times[[0, -1]], start, t_eval=times, rtol=1e-10, atol=1e-12).y


def predation(_, state):
    prey, predators = state
    return 1.1 * prey - 0.4 * prey * predators, 0.4 * prey * predators - 0.7 * predators


@pytest.fixture(scope="module")
def runs():
    """Two runs at uneven times, shuffled, with 1% noise and some cells missing."""
    rng, frames = np.random.default_rng(0), []
    for label, start in {"a": (4, 1), "b": (1, 2)}.items():
        times = np.sort(rng.uniform(0, 14, 110))
        states = solved(predation, start, times) * rng.normal(1, 0.01, (2, 110))
        states[rng.random(states.shape) < 0.05] = np.nan
        frames.append(pd.DataFrame({"run": label, "t": times, "x": states[0], "y": states[1]}))
    return pd.concat(frames).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def found(runs):
    return SymbolicDynamics(group="run", max_candidates=800).fit(runs)


def terms(side):
    return {term: float(c) for term, c in sympy.expand(side).as_coefficients_dict().items()}


def test_a_system_is_found_with_the_rate_that_its_equations_share(found):
    assert terms(found.sympy()["x"]) == pytest.approx({x: 1.1, x * y: -0.4}, rel=0.01)
    assert terms(found.sympy()["y"]) == pytest.approx({y: -0.7, x * y: 0.4}, rel=0.01)
    assert len(found.constants_) == 3 and found.rivals_["x"].probability[0] > 0.9


def test_a_saved_system_simulates_from_a_new_start(found, tmp_path):
    found.save(tmp_path / "system.json")
    loaded, times = SymbolicDynamics.load(tmp_path / "system.json"), np.linspace(0, 8, 30)
    path = loaded.simulate({"y": 3, "x": 3}, times)
    np.testing.assert_allclose(path, solved(predation, (3, 3), times).T, rtol=0.02)
    assert loaded.latex() == found.latex()
    found.plot().savefig(tmp_path / "runs.png")


def test_the_command_fits_a_template_with_a_hole_and_writes_its_outputs(command, runs, tmp_path):
    runs.to_csv(table := tmp_path / "runs.csv", index=False)
    flags = (
        "--time=t",
        "--group=run",
        "--template=x' = a*x - b*x*y; y' = b*x*y + ?",
        "--max_candidates=200",
    )
    status, output, _ = command("dynamics", table, *flags, "--json", f"--report={tmp_path}/r.html")
    side = sympy.sympify(json.loads(output)["equations"]["y"])
    assert not status and terms(side) == pytest.approx({y: -0.7, x * y: 0.4}, rel=0.01)
    assert "<img" in (tmp_path / "r.html").read_text()


def test_positions_alone_give_an_acceleration(rng):
    times = np.linspace(0, 15, 200)
    angle = solved(lambda _, s: (s[1], -4.3 * np.sin(s[0]) - 0.23 * s[1]), (2.4, 0), times)[0]
    table = pd.DataFrame({"t": times, "x": rng.normal(angle, 0.01)})
    side = SymbolicDynamics(order=2, max_candidates=1000).fit(table).sympy()["x"]
    assert terms(side) == pytest.approx({sympy.sin(x): -4.3, v: -0.23}, rel=0.02)


def test_a_forced_system_follows_a_new_input(rng):
    times = np.linspace(0, 12, 120)
    level = solved(lambda t, s: 2.3 * np.sin(t) - 0.6 * s, [1.0], times)[0]
    table = pd.DataFrame({"t": times, "u": np.sin(times), "x": rng.normal(level, 0.01)})
    model = SymbolicDynamics(inputs="u", max_candidates=300).fit(table)
    settled = model.simulate([0], [0, 30], {"u": 3})[-1, 0]
    assert settled == pytest.approx(3 * 2.3 / 0.6, rel=0.01)


def test_a_solution_that_blows_up_ends_in_nan():
    times = np.linspace(0, 0.8, 40)
    model = SymbolicDynamics(template="k*x0^2").fit(1 / (1 - times[:, None]), t=times)
    with pytest.warns(match="could not be continued"):
        assert np.isnan(model.simulate([1], [0, 0.5, 2])[:, 0]).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.assign(t=table.t.round()), "occurs twice"),
        (lambda table: table.head(5), "too few"),
        (lambda table: table.assign(x=2.0), "never changes"),
        (lambda table: table.drop(columns="t"), "no column"),
    ],
)
def test_an_unusable_series_names_its_cause(runs, change, cause):
    with pytest.raises(ValueError, match=cause):
        SymbolicDynamics().fit(change(runs[runs.run == "a"]))
