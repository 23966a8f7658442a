"""Gaussian and Lorentzian peaks in one variable, as factors of the normal form."""

from symdiff_jax.formulas.terms import Factor, Term, call, constant

SHAPES = ("gaussian", "lorentzian")


def peak(shape: str, variable: Term, centre: float, sharpness: float) -> Factor:
    """`exp(-u)` or `1/(1 + u)`, where u is `sharpness*(variable - centre)**2`."""
    count = len(variable.exponents)
    square = call(sharpness, "", variable, constant(-centre, count), power=2.0)
    if shape == "gaussian":
        return Factor("exp", (square._replace(coefficient=-sharpness),))
    return Factor("", (constant(1.0, count), square), -1.0)


def shape_of(factor: Factor) -> str:
    """Which of SHAPES a factor in its sparsest spelling is, if any."""
    match factor:
        case ("exp", (square,), 1) if not square.coefficient > 0:
            shape = "gaussian"
        case ("", (one, square), -1) if one.is_constant and not square.coefficient < 0:
            shape = "lorentzian"
        case _:
            return ""
    match square:
        case (_, exponents, (("", (Term(_, powers, ()), centre), 2),)) if centre.is_constant:
            return shape * (not any(exponents) and [*filter(None, powers)] == [1])
    return ""
