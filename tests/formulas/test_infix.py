import pytest

from symdiff_jax.formulas.infix import to_infix


@pytest.mark.parametrize(
    ("postfix", "constants", "text"),
    [
        ("x2 x1 ln * exp", [], "a**b"),
        ("M 1 x1 + ln * exp", [-1, 0, 1], "(1 + a)**(-b)"),
        ("x1 ln x2 + exp", [], "exp(log(a) + b)"),
        ("M x1 sin *", [1, 0, -2], "sin(a)/b**2"),
    ],
)
def test_powers_and_quotients_are_written_as_people_write_them(postfix, constants, text):
    assert to_infix(tuple(postfix.split()), constants, "ab", lambda _, value: f"{value:g}") == text
