"""Runge-Kutta on the evaluator, for many short stretches at once.

A library's integrator would call back into Python at every stage. With fixed steps, a candidate
that is stiff or blows up costs no more time than any other: it only gives NaN.
"""

import numpy as np

from symdiff_jax.formulas import vector_math
from symdiff_jax.formulas.evaluator import forward, link
from symdiff_jax.support.compiled import kernel

_ADVANCES, _SHARES = np.array([0.0, 0.5, 0.5, 1.0]), np.array([1.0, 2.0, 2.0, 1.0]) / 6


@kernel
def integrate(
    opcodes: np.ndarray,
    population: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    forcing: np.ndarray,
) -> np.ndarray:
    """The states after each step, as (members, steps + 1, states, stretches).

    Args:
        opcodes: A padded row for each equation. With twice as many states, the second half are the
            velocities of the first, and the equations give their rates.
        population: (members, numbers), those of all the equations in turn.
        starts: (states, stretches).
        steps: (steps, stretches), their lengths in time.
        forcing: (2*steps + 1, inputs, stretches), at the ends and the middle of each.
    """
    size, width = starts.shape
    count, first = size + forcing.shape[1], size - len(opcodes)
    programs = [link(opcodes[k], count) for k in range(len(opcodes))]
    paths = np.empty((len(population), len(steps) + 1, size, width))
    columns, values = np.empty((2 * count, width)), np.empty((2 * opcodes.shape[1], width))
    rates = np.zeros((size, width))
    for member in range(len(population)):
        for step in range(-1, len(steps)):
            now, after = paths[member, step] if step >= 0 else starts, paths[member, step + 1]
            for k in range(size):
                for i in range(width):
                    after[k, i], rates[k, i] = now[k, i], 0.0
            for stage in range(4 if step >= 0 else 0):
                lengths, inputs = steps[step], forcing[2 * step + (stage + 1) // 2]
                for k in range(count):
                    column, logarithm = columns[k], columns[count + k]
                    if k < size:
                        for i in range(width):
                            column[i] = now[k, i] + _ADVANCES[stage] * lengths[i] * rates[k, i]
                    else:
                        for i in range(width):
                            column[i] = inputs[k - size, i]
                    for i in range(width):
                        logarithm[i] = vector_math.log(column[i])
                offset = 0
                for k in range(size):
                    rate = columns[k + first if k < first else k]
                    if k >= first:
                        program = programs[k - first]
                        rate = values[
                            forward(program, population[member, offset:], columns, values)
                        ]
                        offset += program.first_constant[-1]
                    for i in range(width):
                        rates[k, i] = rate[i]
                        after[k, i] += _SHARES[stage] * lengths[i] * rate[i]
    return paths
