"""The known law of each first-principles table, fitted by least squares, for comparison.

python benchmarks/known_laws.py DATA

Absorption and the supernovae have no law in their metadata. Theirs are the usual empirical forms.
"""

import sys
from pathlib import Path

from symdiff_jax.benchmarking.suites import cases
from symdiff_jax.problems.options import Options
from symdiff_jax.search.finding import find_law

BAZIN = "A/(B*exp(r*Xaxis0) + exp(-f*Xaxis0))"
LAWS = {
    "absorption": "A*Xaxis0",
    "bode": "A + B*exp(k*n)",
    "hubble": "H*D",
    "ideal_gas": "log(R*n*T/V)",
    "kepler": "k*a^(3/2)",
    "leavitt": "A + B*logP",
    "newton": "log(G*m1*m2/r^2)",
    "planck": "A + 3*log(nu) - k*nu/T - log(1 - exp(-k*nu/T))",
    "rydberg": "-log(R*(1/n_1^2 - 1/n_2^2))",
    "schechter": "A + B*log(L) + k*L",
    "supernovae_zg": BAZIN,
    "supernovae_zr": BAZIN,
    "tully_fisher": "A + B*log(DV)",
}


def main(data):
    for case in cases("first_principles", Path(data), 0.0, 0):
        name = case.name.removeprefix("first_principles_")
        options = Options(template=LAWS[name])
        formula = find_law(case.x, case.y, case.features, "target", options).formula()
        print(f"{name}: R2 {formula.r2:.6f} in {formula.size} nodes, {formula}")


if __name__ == "__main__":
    main(*sys.argv[1:])
