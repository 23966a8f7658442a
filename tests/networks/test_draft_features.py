import dataclasses

import numpy as np
import pytest

from symdiff_jax.formulas.scaling import typical_sizes
from symdiff_jax.networks.draft_features import draft_features
from symdiff_jax.networks.variable_features import variable_features
from symdiff_jax.synthetic.problems import Draft, Problems


@pytest.mark.parametrize("rows", [40, 256, 300, 500])
def test_residuals_are_described_as_the_table_of_their_own_rows_would_be(rows, rng):
    x = rng.uniform(0.5, 2, (2, rows))
    lost = 0.1 * np.sqrt(x[1]) / x[0] * (1 + 1e-3 * rng.standard_normal(rows))
    draft = Draft(("M",), np.array([1.0, 1.0, 2.0]))
    problems = dataclasses.replace(Problems.single(x, x[0] * x[1] ** 2 + lost), drafts=[draft])
    features = draft_features(problems)
    alone = variable_features(Problems.single(x[:, :256], lost[:256] / typical_sizes(lost[:256])))
    for name in ("variables", "pairs", "whole"):
        np.testing.assert_allclose(features[f"residual_{name}"], alone[name], atol=0.01)
    exponents = np.sinh(features["residual_variables"][0, :2, 0] / 2)
    np.testing.assert_allclose(exponents, [-1, 0.5], atol=0.01)
