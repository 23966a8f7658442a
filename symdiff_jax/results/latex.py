"""A formula as LaTeX, with the structure and the digits of its printed text."""

import ast
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from symdiff_jax.formulas.predictor import Predictor
from symdiff_jax.results.exports import Writer, in_tokens

_SUM, _NEGATIVE, _PRODUCT, _FRACTION, _ATOM = range(5)
_SMALL = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_CAPITAL = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_GREEK = {*_SMALL.split(), "upsilon", "phi", "chi", "psi", "omega", *_CAPITAL.split()}
_SIGNS = {c: "\\" + c for c in "#$%&_{}"} | {c: f"{{{c}}}" for c in "<>-+="}
_SIGNS |= {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", " ": r"\ ", "'": r"{}^{\prime}"}
_SIGNS |= {
    "°": r"{}^{\circ}",
    "·": r"\cdot ",
    "×": r"\times ",
    "±": r"\pm ",
    "−": "{-}",
    "ħ": r"\hbar ",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0307\u0308\u030a\u030c",
        ("grave", "acute", "hat", "tilde", "bar", "dot", "ddot", "mathring", "check"),
        strict=True,
    )
)
_FUNCTIONS = {name: "\\" + name for name in ("sin", "cos", "tan", "exp", "sinh", "cosh", "tanh")}
_FUNCTIONS |= {"log": r"\ln", "Min": r"\min", "Max": r"\max"}
_FUNCTIONS |= {name: rf"\arc{name[1:]}" for name in ("asin", "acos", "atan")}


class _Maths(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else rf"\left({self.text}\right)"


def to_latex(
    predictor: Predictor, columns: Sequence[str], number: Writer, shown: Sequence[str] = ()
) -> str:
    """Python parses only our own tokens. The users' names go in afterwards."""
    source, words = in_tokens(predictor, columns, shown, number)
    names = {word: _name(name) for word, name in words.items()} | {"pi": _Maths(r"\pi")}

    def write(node: ast.expr) -> _Maths:
        match node:
            case ast.Name(name):
                return names[name]
            case ast.UnaryOp(_, operand):
                return _Maths("-" + write(operand).within(_PRODUCT), _NEGATIVE)
            case ast.BinOp(left, operator, right):
                return _binary(operator, write(left), write(right))
            case ast.Call(ast.Name(name), arguments):
                return _call(name, ", ".join(write(argument).text for argument in arguments))
        text = source[node.col_offset : node.end_col_offset]
        return _Maths(latex_number(text), _PRODUCT if "e" in text else _ATOM)

    return write(ast.parse(source, mode="eval").body).text


def latex_number(text: str) -> str:
    digits, _, power = text.partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits


def latex_name(name: str, upright: bool = False) -> str:
    """A letter or a Greek word, perhaps with a subscript, is set as maths. The rest is upright."""
    match = re.fullmatch(r"([A-Za-z]+|\w)(?:_([^\W_]+)|(\d+))?", name)
    if upright or not match or not (len(match[1]) == 1 or match[1] in _GREEK):
        return rf"\mathrm{{{_letters(name)}}}"
    base, index = (
        "\\" + match[1] if match[1] in _GREEK else _letters(match[1]),
        match[2] or match[3],
    )
    return rf"{{{base}}}_{{{_letters(index)}}}" if index else base


def _name(name: str) -> _Maths:
    """A name such as B-V is one quantity, so it is bracketed."""
    maths = _Maths(latex_name(name), _ATOM if name.isidentifier() else _SUM)
    is_word_and_unit = re.fullmatch(r"[^\W\d][\w ]*( ?[(\[][^()]*[)\]])?", name)
    return (
        maths._replace(binding=max(maths.binding, _PRODUCT))
        if is_word_and_unit
        else _Maths(maths.within(_ATOM))
    )


def _letters(text: str) -> str:
    written: list[str] = []
    for sign in unicodedata.normalize("NFD", text):
        kind, plain = unicodedata.decomposition(sign), unicodedata.normalize("NFKC", sign)
        greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(plain[0], ""))
        word = greek and (str.lower if greek[1] == "SMALL" else str.title)(
            greek[2].replace("LAMDA", "LAMBDA")
        )
        if sign in _ACCENTS and written:
            written[-1] = rf"\{_ACCENTS[sign]}{{{written[-1]}}}"
        elif kind.startswith(("<super>", "<sub>")):
            written.append(f"{{}}{'^' if 'super' in kind else '_'}{{{_letters(plain)}}}")
        elif word in _GREEK:
            written.append(f"\\{word} ")
        else:
            written.append(_SIGNS.get(sign, sign if sign.isascii() else rf"\text{{{sign}}}"))
    return "".join(written)


def _binary(operator: ast.operator, left: _Maths, right: _Maths) -> _Maths:
    match operator:
        case ast.Add():
            return _Maths(
                f"{left.text} + {right.within(_PRODUCT * right.text.startswith('-'))}", _SUM
            )
        case ast.Sub():
            return _Maths(f"{left.text} - {right.within(_PRODUCT)}", _SUM)
        case ast.Div():
            return _Maths(rf"\frac{{{left.text}}}{{{right.text}}}", _FRACTION)
        case ast.Pow():
            return _Maths(f"{{{left.within(_ATOM)}}}^{{{right.text}}}", _FRACTION)
    first, second = left.within(_NEGATIVE), right.within(_PRODUCT)
    joint = r" \cdot " if re.match(r"{*(\d|\\frac)", second) else r" \, "
    return _Maths(first + joint + second, _NEGATIVE if left.binding == _NEGATIVE else _PRODUCT)


def _call(name: str, inside: str) -> _Maths:
    if name in ("sqrt", "Abs"):
        return _Maths(rf"\sqrt{{{inside}}}" if name == "sqrt" else rf"\left|{inside}\right|")
    function = _FUNCTIONS.get(name, rf"\operatorname{{{name}}}")
    return _Maths(rf"{function}\left({inside}\right)", _FRACTION)
