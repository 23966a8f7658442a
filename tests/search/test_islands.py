import json
import os

import joblib
import numpy as np
import pytest
from scipy import special

from symdiff_jax import SymbolicDiffusionRegressor
from symdiff_jax.search import islands
from symdiff_jax.settings import Settings

X = np.linspace(0.1, 6, 50)[:, None]
Y = special.j0(X[:, 0] ** 2 / 4)  # No formula is exact, so a search uses its whole budget.


def on_two_islands():
    options = {"max_candidates": 620, "checkpoint": "prior", "settings": Settings(epoch=150)}
    return SymbolicDiffusionRegressor(islands=2, **options).fit(X, Y).result_.summary()


@pytest.fixture(scope="module")
def at_home():
    with joblib.parallel_config("sequential"):
        return on_two_islands()


@pytest.mark.slow
def test_processes_and_a_dask_cluster_give_the_same_answer(at_home):
    distributed = pytest.importorskip("distributed")
    assert on_two_islands() == at_home and at_home["r2"] > 0.9
    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **cluster), joblib.parallel_config("dask"):
        assert on_two_islands() == at_home


@pytest.mark.slow
def test_a_lost_worker_does_not_change_the_answer(at_home, monkeypatch, tmp_path):
    def dying_once(island, *task, mark=tmp_path / "died"):
        from symdiff_jax.search.islands import _epoch

        if island and not mark.exists():
            mark.touch()
            os._exit(1)
        return _epoch(island, *task)

    monkeypatch.setattr(islands, "_epoch", dying_once)
    assert on_two_islands() == at_home and (tmp_path / "died").exists()


def test_a_warm_start_keeps_what_was_found():
    model = SymbolicDiffusionRegressor(max_candidates=500, warm_start=True, laws=False)
    before = model.fit(X, Y).score(X, Y)
    assert model.set_params(max_candidates=60).fit(X, Y).score(X, Y) > before - 1e-3
    assert model.result_.candidates == 560


def test_the_command_continues_a_saved_search(command, tmp_path):
    np.savetxt(table := tmp_path / "table.txt", np.c_[X, Y])
    flags = table, "--json", "--laws=none", f"--save={tmp_path}/model.json"
    first = json.loads(command("fit", *flags, "--max_candidates=400")[1])
    second = json.loads(
        command("fit", *flags, "--max_candidates=60", f"--resume={tmp_path}/model.json")[1]
    )
    assert second["r2"] > first["r2"] - 1e-3 and second["candidates"] == 460
