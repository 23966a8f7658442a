"""Counts the grammar's choices in real equations, and writes the shipped prior.

python launch/fit_prior.py wikipedia_formulas.txt

The file has one formula a line, from Wikipedia's pages on named equations (Guimerà et al. 2020).
A table varies only some of a formula's symbols, so each is read several times, with a random share
of its symbols as columns and the others as constants. Only the counts are kept.
"""

import collections
import json
import math
import random
import re
import sys
from pathlib import Path

from symdiff_jax.formulas.canonical import sparsest
from symdiff_jax.formulas.exact import SIMPLE_NUMBERS
from symdiff_jax.formulas.parameters import Parameter, is_free
from symdiff_jax.formulas.postfix import MAX_VARIABLES
from symdiff_jax.formulas.template import parse_template
from symdiff_jax.formulas.terms import from_postfix, walk
from symdiff_jax.statistics.prior import COEFFICIENTS, COUNTS_PATH, FREE, Prior, choices, label
from symdiff_jax.support.errors import InputError

READINGS, DRAWS = 16, 2000


def width(formula):
    return sum(map(any, zip(*(term.exponents for term in walk(formula)), strict=True)))


def readings(text, rng):
    """Formulas in normal form. A symbol that stands only in exponents is never a column."""
    names = parse_template(text, []).names
    bases = re.findall(r"\w+", re.sub(r"\*\*(\w+|\((?:[^()]|\([^()]*\))*\))", "", text))
    candidates = [name for name in names if name in bases][:MAX_VARIABLES]
    for _ in range(READINGS if candidates else 0):
        columns = rng.sample(candidates, rng.randint(1, len(candidates)))
        template = parse_template(text, columns)
        values = {name: Parameter(rng.uniform(1.1, 1.9)) for name in template.names}
        numbers = [values[n.name] if is_free(n) else n for n in template.numbers]
        try:
            formula = from_postfix(template.skeleton, numbers, len(columns))
            yield sparsest(formula, [True] * len(columns))
        except ArithmeticError:
            continue


def main(path):
    rng, counts = random.Random(0), collections.defaultdict(collections.Counter)
    blank = Prior(counts={})
    for text in Path(path).read_text().splitlines():
        try:
            formulas = list(readings(text, rng))
        except InputError:
            continue
        for formula in formulas:
            made = choices(formula, width(formula))[0]
            sizes = [abs(term.coefficient) for term in walk(formula) if is_free(term.coefficient)]
            made += [(COEFFICIENTS, n) for s in sizes for n in SIMPLE_NUMBERS if math.isclose(s, n)]
            for context, outcome in made:
                if context[0] == "peak":  # Its weights are not counted.
                    continue
                if context[0] in ("exponent", "power") and outcome not in blank.costs(context[:2]):
                    outcome = FREE
                for end in range(2, len(context) + 1):
                    counts[label(context[:end])][str(outcome)] += 1 / READINGS
    prior = Prior(counts=counts)
    for size in range(1, MAX_VARIABLES + 1):
        draws = (prior.draw_sum(rng, size, list(range(size))) for _ in range(DRAWS))
        hits = sum(width(draw) == size for draw in draws)
        counts["complete"][str(size)] = (hits + 1) / (DRAWS + 1)
    rows = {
        key: {outcome: round(count, 4) for outcome, count in counts[key].most_common()}
        for key in sorted(counts)
    }
    lines = (f"{json.dumps(key)}: {json.dumps(row)}" for key, row in rows.items())
    COUNTS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
