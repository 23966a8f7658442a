"""Picks the columns that matter from a wide table, even those that matter only in a product."""

import numpy as np

from symdiff_jax.formulas.scaling import typical_sizes

_MOST_ROWS = 2000
_MOST_STEPS = 40
_DEGREE = 4
_FEWEST_KEPT = 4
_MOST_WORK = 6e6  # For one polynomial: its rows times the square of its columns.
_SHORTLISTS = 3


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
    """Each column's score. Many columns take turns, by what the last ones left unexplained."""
    t = 2 * (x - x.min(axis=1)[:, None]) / (np.ptp(x, axis=1)[:, None] + 1e-300) - 1
    curves = np.polynomial.legendre.legvander(t, _DEGREE).transpose(2, 0, 1)[1:]
    curves -= curves.mean(axis=2, keepdims=True)
    if len(x) <= (room := int((_MOST_WORK / len(y)) ** 0.5)):
        return _grow(curves, y, len(x))[0]
    curves /= curves.std(axis=2, keepdims=True) + 1e-300
    scores, residuals = np.full(len(x), -np.inf), y - y.mean()
    for _ in range(_SHORTLISTS):
        shortlist = np.lexsort((-_promise(curves, residuals), scores <= 0))[:room]
        scores[:] = -np.inf
        scores[shortlist], residuals = _grow(curves[:, shortlist], y, len(x))
    return scores


def _promise(curves: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Roughly twice the nats that each column would gain, alone or times another."""
    lines, unit = curves[0].astype(np.float32), residuals / (np.linalg.norm(residuals) + 1e-300)
    in_pairs = (lines * unit.astype(np.float32) @ lines.T) ** 2 - 2 * np.log(len(lines))
    return np.maximum(((curves @ unit) ** 2).max(axis=0), in_pairs.max(axis=1))


def _grow(curves: np.ndarray, y: np.ndarray, rivals: int) -> tuple[np.ndarray, np.ndarray]:
    """Grows a polynomial greedily, from `curves` as (degrees, columns, rows).

    Returns the nats that each column's terms gain, beyond what one of so many `rivals` would by
    chance, and the residuals.
    """
    _, count, rows = curves.shape
    features = curves.reshape(-1, rows)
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
        choices = np.where(np.arange(len(parents)) == 0, 1, len(parents) - count + rivals)
        chance = np.log(choices * _DEGREE * rivals) + 2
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
    return scores, residuals
