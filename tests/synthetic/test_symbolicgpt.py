import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symdiff_jax.support.errors import InputError
from symdiff_jax.synthetic.bivariate import BivariateSource
from symdiff_jax.synthetic.symbolicgpt import format_records, read_records

GOOD = {"X": [[-2, 0], [1, 1]], "Y": [6.7, 0.7], "Skeleton": "C*x1**2+C", "EQ": "2.0*x1**2+-1.3"}
JSON = st.recursive(st.none() | st.floats() | st.text("Cx1+*(", max_size=4), st.lists, max_leaves=5)


def test_written_records_read_back(tmp_path):
    problems = BivariateSource.from_pool(0).take(np.arange(60))
    path = tmp_path / "a.jsonl"
    path.write_text("\n".join(format_records(problems)))
    found = read_records(path).problems
    assert list(found.skeletons) == list(problems.skeletons)
    np.testing.assert_array_equal(found.x, problems.x)


def test_unusable_records_are_skipped_with_a_reason(tmp_path, capsys):
    changes = [{}, {"Y": [-9.3, 0.7]}, {"Skeleton": "Ce+5*x1"}, {"Y": [1]}, {"EQ": "x3"}]
    path = tmp_path / "a.json"
    path.write_text("\n".join(json.dumps(GOOD | change) for change in changes) + "\n{")
    records = read_records(tmp_path)
    records.report()
    assert len(records.problems) == 1 and records.skipped[1] == "a Y that contradicts EQ"
    assert "skipped 5 of 6 records" in capsys.readouterr().err


@given(st.dictionaries(st.sampled_from(list(GOOD)), JSON, min_size=1))
def test_fuzzed_records_are_skipped_or_whole(tmp_path_factory, change):
    path = tmp_path_factory.getbasetemp() / "fuzz.jsonl"
    path.write_text(json.dumps(GOOD | change))
    with contextlib.suppress(InputError):
        x, y = read_records(path).problems.points(0)
        assert x.shape[1:] == y.shape and np.isfinite(y).all()


def test_a_file_with_nothing_usable_is_an_error(tmp_path):
    (tmp_path / "a.jsonl").write_text("x,y\n1,2\n")
    with pytest.raises(InputError, match="no usable record"):
        read_records(tmp_path / "a.jsonl")
