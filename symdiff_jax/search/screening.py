"""Picks the columns that matter from a wide table, even those that matter only in a product."""

import numpy as np

from symdiff_jax.data.units import typical_sizes

_MOST_ROWS = 2000
_MOST_STEPS = 40
_DEGREE = 4
_FEWEST_KEPT = 4


def screen(x: np.ndarray, y: np.ndarray, limit: int) -> list[int]:
    """At most `limit` columns. The rows must be in a random order."""
    x, y = x[:, :_MOST_ROWS], y[:_MOST_ROWS]
    x, y = x / typical_sizes(x)[:, None], y / typical_sizes(y)
    ranks = np.array([np.searchsorted(np.sort(column), column) for column in x], float)
    views = [
        (ranks, np.arcsinh(y / 3)),
        (x, y),
        (np.log(np.abs(x) + 1e-9), np.log(np.abs(y) + 1e-9)),
    ]
    scores = np.max([_gains(*view) for view in views], axis=0)
    order = np.argsort(-scores, kind="stable")[:limit]
    return [int(k) for place, k in enumerate(order) if scores[k] > 0 or place < _FEWEST_KEPT]


def _gains(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Grows a polynomial greedily. A column scores the nats that its terms gain beyond chance."""
    count, rows = x.shape
    t = 2 * (x - x.min(axis=1)[:, None]) / (np.ptp(x, axis=1)[:, None] + 1e-300) - 1
    features = np.polynomial.legendre.legvander(t, _DEGREE).transpose(2, 0, 1)[1:].reshape(-1, rows)
    features -= features.mean(axis=1, keepdims=True)
    # A new term is a feature times a parent: 1, a column or an earlier term.
    parents = np.vstack([np.ones(rows), features[:count]])
    members: list[tuple[int, ...]] = [(), *((k,) for k in range(count))]
    norms = np.sqrt(parents**2 @ features.T**2) + 1e-300
    basis = np.full((1, rows), rows**-0.5)
    residuals = y - y.mean()
    scores = np.full(count, -np.inf)
    for _ in range(min(_MOST_STEPS, rows // 3)):
        if residuals @ residuals <= 1e-20 * (y @ y):
            break
        matches = np.abs(parents * residuals @ features.T) / norms
        chance = np.log(np.where(np.arange(len(parents)) == 0, 1, len(parents)) * len(features)) + 2
        merits = 0.5 * rows * matches**2 / (residuals @ residuals) - chance[:, None]
        parent, feature = np.unravel_index(np.argmax(merits), merits.shape)
        norms[parent, feature] = np.inf
        term = parents[parent] * features[feature]
        direction = term - basis.T @ (basis @ term)
        direction /= np.linalg.norm(direction) + 1e-300
        rest = residuals - direction * (direction @ residuals)
        gain = (
            0.5 * rows * np.log((residuals @ residuals) / (rest @ rest + 1e-300)) - chance[parent]
        )
        used = list({*members[parent], int(feature) % count})
        scores[used] = np.maximum(scores[used], gain)
        basis, residuals = np.vstack([basis, direction]), rest
        parents = np.vstack([parents, term])
        norms = np.vstack([norms, np.sqrt(term**2 @ features.T**2) + 1e-300])
        members.append(tuple(used))
    return scores
