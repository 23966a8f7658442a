import json

import jax
import numpy as np
import pytest

from symdiff_jax.generative.storage import export_model, load_model
from symdiff_jax.pretrained import find_checkpoint
from symdiff_jax.support.errors import InputError

BIVARIATE = [f"bivariate-{kind}" for kind in ("masked", "uniform", "autoregressive")]


@pytest.mark.parametrize(
    ("name", "megabytes"), [*((name, 4) for name in BIVARIATE), ("general", 15)]
)
def test_shipped_models_are_small_and_survive_an_export(name, megabytes, tmp_path):
    model = load_model(name)
    export_model(model, tmp_path / "copy")
    jax.tree.map(np.testing.assert_array_equal, model, load_model(tmp_path / "copy"))
    assert find_checkpoint(name).stat().st_size <= megabytes * 1e6


def test_damaged_newer_and_missing_models_get_a_clear_error(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(find_checkpoint("general").read_bytes()[:100_000])
    with pytest.raises(InputError, match="damaged"):
        load_model(path)
    np.savez(path, header=json.dumps({"format_version": 99, "vocabulary": None}))
    with pytest.raises(InputError, match="newer"):
        load_model(path)
    with pytest.raises(InputError, match="no checkpoint"):
        load_model(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()
